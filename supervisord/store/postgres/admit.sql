-- The part of admission that depends on other jobs.  Supervisors and drover.submit() both call it.
-- sqlite/admit.c does the same on SQLite.  Names in capitals come from generate_sql.c.

-- name: admit_routines

-- The number of an advisory lock.  Every release must compute the same one.
CREATE OR REPLACE FUNCTION lock_id(kind text, name text) RETURNS bigint
LANGUAGE sql IMMUTABLE AS $$
	SELECT pg_catalog.hashtextextended('drover ' || kind || ' ' || name, 0)
$$;

-- Counts a lock that this transaction is about to take, and returns how many that makes.  The
-- server has one small table for everybody's locks, so no transaction may take very many.
CREATE OR REPLACE FUNCTION count_lock() RETURNS integer LANGUAGE sql AS $$
	SELECT set_config('drover.locks',
		(coalesce(nullif(current_setting('drover.locks', true), ''), '0')::integer + 1)::text,
		true)::integer
$$;

-- Whether this transaction has taken so many that it should do without any that it can.
CREATE OR REPLACE FUNCTION has_many_locks() RETURNS boolean LANGUAGE sql AS $$
	SELECT coalesce(nullif(current_setting('drover.locks', true), ''), '0')::integer >= 1000
$$;

-- Takes an advisory lock until the transaction ends.  Returns false if lock_timeout runs out; the
-- transaction then does not wait for that lock again.
CREATE OR REPLACE FUNCTION admission_lock(kind text, name text) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
	id bigint := lock_id(kind, name);
	given_up text := coalesce(current_setting('drover.given_up', true), '');
BEGIN
	-- A loop of submits mostly takes the same lock again, which uses no more room.
	IF id::text IS DISTINCT FROM current_setting('drover.last_' || kind, true) THEN
		PERFORM count_lock(), set_config('drover.last_' || kind, id::text, true);
	END IF;
	IF pg_try_advisory_xact_lock(id) THEN RETURN true; END IF;
	IF strpos(given_up, id::text) > 0 THEN RETURN false; END IF;
	BEGIN
		PERFORM pg_advisory_xact_lock(id);
		RETURN true;
	EXCEPTION WHEN lock_not_available THEN
		NULL;
	END;
	PERFORM set_config('drover.given_up', given_up || ' ' || id, true);
	RETURN false;
END $$;

-- Counts the jobs of a name and queue that would run no later than _run_at, and with started_too
-- those that are running, paused or suspended.
CREATE OR REPLACE FUNCTION rivals(_name text, _queue text, _run_at bigint, started_too boolean,
	most bigint, OUT n bigint, OUT newest bigint) LANGUAGE plpgsql AS $$
BEGIN
	SELECT count(*), max(id) INTO n, newest FROM (
		(SELECT id FROM job
		 WHERE name = _name AND queue = _queue AND {{queued}}
			AND CASE WHEN {{suspended}} THEN started_too
				ELSE state <> 'delayed' OR run_at <= _run_at END
		 ORDER BY id DESC LIMIT greatest(most, {{LIMIT_COUNT_MAX}}))
		UNION ALL SELECT id FROM job
			WHERE started_too AND state = 'running' AND name = _name AND queue = _queue
		UNION ALL SELECT id FROM job
			WHERE started_too AND state = 'paused' AND name = _name AND queue = _queue) r;
END $$;

-- Checks a job's key, parents, limits and lock, and stores it if they allow.  The verdict is an
-- enum admit_result, and id is the new job or the one that stands in its way.  sole means that the
-- job is refused if its lock is in use.
CREATE OR REPLACE FUNCTION admit(_name text, _queue text, _host text, _need text, _state text,
	_priority bigint, _run_at bigint, _pinned bigint, _lock text, _key text, _schedule text,
	_submitter text, _spec text, _now bigint, _after jsonb, max_waiting bigint,
	max_pending bigint, sole boolean, dry_run boolean,
	OUT verdict integer, OUT id bigint, OUT state text, OUT n bigint)
LANGUAGE plpgsql AS $$
#variable_conflict use_column
DECLARE
	other bigint;
BEGIN
	-- The index job_key keeps keys apart too; the lock only spares a wait that may be refused.
	IF (_key IS NOT NULL AND NOT has_many_locks() AND NOT admission_lock('key', _key))
	OR (max_waiting + max_pending > 0 AND NOT admission_lock('name', _queue || ' ' || _name))
	OR (sole AND NOT admission_lock('sole', _lock)) THEN
		verdict := {{ADMIT_BUSY}};
		RETURN;
	END IF;
	IF _key IS NOT NULL THEN
		SELECT id INTO other FROM job WHERE idem_key = _key AND {{key_is_live}};
		IF other IS NOT NULL THEN verdict := {{ADMIT_DUPLICATE}}; END IF;
	END IF;
	IF verdict IS NULL AND _after IS NOT NULL THEN
		SELECT parent::bigint INTO other FROM jsonb_array_elements_text(_after) parent
		WHERE (SELECT id FROM job WHERE id = parent::bigint) IS NULL LIMIT 1;
		IF other IS NOT NULL THEN verdict := {{ADMIT_NO_PARENT}}; END IF;
	END IF;
	IF verdict IS NULL AND max_waiting > 0 THEN
		SELECT * INTO n, other
		FROM rivals(_name, _queue, greatest(_run_at, _now), false, max_waiting);
		IF n >= max_waiting THEN verdict := {{ADMIT_MAX_WAITING}}; END IF;
	END IF;
	IF verdict IS NULL AND max_pending > 0 THEN
		SELECT * INTO n, other
		FROM rivals(_name, _queue, greatest(_run_at, _now), true, max_pending);
		IF n >= max_pending THEN verdict := {{ADMIT_MAX_PENDING}}; END IF;
	END IF;
	IF verdict IS NULL AND sole THEN
		other := coalesce(
			(SELECT id FROM job WHERE {{unfinished}}
				AND id = (SELECT job_id FROM lock WHERE lock.lock_key = _lock)),
			(SELECT id FROM job WHERE lock_key = _lock AND {{unfinished}} LIMIT 1));
		IF other IS NOT NULL THEN verdict := {{ADMIT_LOCK_IN_USE}}; END IF;
	END IF;

	IF verdict IS NOT NULL THEN
		id := other;
		state := (SELECT {{shown_state}} FROM job WHERE id = other);
		RETURN;
	END IF;
	verdict := {{ADMIT_OK}};
	state := _state;
	IF dry_run THEN RETURN; END IF;
	id := nextval('job_id');
	INSERT INTO job (id, turn, name, queue, host, need, state, awaits, priority, run_at, pinned,
		lock_key, idem_key, schedule, submitter, spec, created_at, group_key)
	VALUES (admit.id, admit.id, _name, _queue, _host, _need, _state,
		(_after IS NOT NULL)::integer, _priority, _run_at, _pinned, _lock, _key, _schedule,
		_submitter, _spec, _now,
		CASE WHEN strpos(_need, {{NEED_GROUPED}}) > 0 THEN spec_json(_spec) ->> 'group' END)
	ON CONFLICT (idem_key) WHERE {{key_is_live}} DO NOTHING;
	IF NOT FOUND THEN
		SELECT job.id, {{shown_state}} INTO id, state FROM job
		WHERE idem_key = _key AND {{key_is_live}};
		verdict := CASE WHEN FOUND THEN {{ADMIT_DUPLICATE}} ELSE {{ADMIT_BUSY}} END;
	END IF;
END $$;
