-- drover.submit(), which applications call inside their own transactions.  It does what
-- jobs/admit.c does for the socket.  Names in capitals come from generate_sql.c.

-- name: submit_routines

-- Does what a supervisor does after it has stored a job, and returns the job's state.  It takes
-- the job's lock only if that is free and nobody waits; otherwise a supervisor rechecks the job.
CREATE OR REPLACE FUNCTION announce(_id bigint) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	j job;
BEGIN
	SELECT * INTO j FROM job WHERE id = _id;
	IF j.state = 'blocked' AND j.awaits = 0
	AND NOT EXISTS (SELECT FROM job WHERE lock_key = j.lock_key AND {{unfinished}} AND id <> _id)
	AND NOT has_many_locks() AND count_lock() > 0
	AND pg_try_advisory_xact_lock(lock_id('lock', j.lock_key)) THEN
		INSERT INTO lock VALUES (j.lock_key, _id) ON CONFLICT DO NOTHING;
		IF FOUND THEN
			UPDATE job SET state = 'waiting' WHERE id = _id RETURNING * INTO j;
		END IF;
	END IF;
	IF j.state = 'blocked' THEN INSERT INTO recheck (job_id) VALUES (_id); END IF;
	INSERT INTO tally VALUES (j.queue, j.host, j.need, j.state, 1);
	PERFORM pg_notify('drover',
		(CASE j.state WHEN 'waiting' THEN {{NEWS_WORK}} ELSE {{NEWS_HOUSEKEEPING}} END)::text);
	RETURN j.state;
END $$;

-- Returns a refusal as a value and raises no error, so that the caller's transaction goes on.
CREATE OR REPLACE FUNCTION submit(job jsonb) RETURNS jsonb LANGUAGE plpgsql
SECURITY DEFINER SET search_path = drover, pg_temp SET enable_seqscan = off SET jit = off AS $$
DECLARE
	j jsonb;
	_now bigint := extract(epoch FROM clock_timestamp()) * 1000;
	_run_at bigint;
	_lock text;
	_queue text;
	_debounce text;
	answer jsonb;
	task text;
	defaults jsonb;
	refused jsonb;
	tagged jsonb;
	a record;
BEGIN
	IF jsonb_typeof(job) IS DISTINCT FROM 'object' THEN
		RETURN refusal('invalid', 'a job is a JSON object, such as {"name": "mail"}');
	END IF;
	SELECT coalesce(jsonb_object_agg(key, CASE WHEN jsonb_typeof(value) IN ('number', 'array')
		THEN normalize_number(key, value) ELSE value END), '{}') INTO j
	FROM jsonb_each(job) WHERE value <> 'null';
	refused := check_job(j);
	IF refused IS NOT NULL THEN RETURN refused; END IF;

	task := CASE WHEN j ?| {{JOB_FIELD_GROUP_ACTION}} THEN j ->> 'task' ELSE j ->> 'name' END;
	SELECT spec_json(definition) INTO defaults FROM declaration
	WHERE kind = 'task' AND name = task ORDER BY version DESC LIMIT 1;
	IF FOUND THEN
		IF j ?| {{JOB_FIELD_GROUP_START}} THEN defaults := defaults - {{JOB_FIELD_GROUP_START}}; END IF;
		IF j ?| {{JOB_FIELD_GROUP_LOCK}} THEN defaults := defaults - {{JOB_FIELD_GROUP_LOCK}}; END IF;
		j := defaults || j;
		refused := check_job(j);
		IF refused IS NOT NULL THEN RETURN refused; END IF;
	END IF;

	IF job ->> 'debounce_key' IS NOT NULL AND NOT j ? 'debounce_ms' THEN
		RETURN refusal('invalid', 'debounce_key: needs debounce_ms');
	ELSIF j ? 'debounce_ms' AND NOT j ?| '{debounce_key,name,task}' THEN
		RETURN refusal('invalid', 'debounce_ms: needs name or debounce_key');
	END IF;

	_queue := coalesce(j ->> 'queue', job_option('queue') ->> 'default');
	_lock := coalesce(j ->> 'lock', regexp_replace(j ->> 'lock_path', '(?<=.)/$', ''));
	IF current_setting('transaction_isolation') <> 'read committed'
	AND (j ?| '{max_waiting,max_pending,idempotency_key,debounce_ms}' OR _lock IS NOT NULL) THEN
		RETURN refusal('invalid', 'limits, keys and locks are exact only in READ COMMITTED; '
			'begin the transaction with that isolation level');
	END IF;
	IF (j ?| '{max_waiting,max_pending,debounce_ms}'
		OR (_lock IS NOT NULL AND j ->> 'on_conflict' = 'reject'))
	AND has_many_locks() AND current_setting('drover.locks')::integer % 500 < 2 THEN
		-- Names that take turns are counted again and again, so the real number decides.
		IF (SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid()) >= 5000 THEN
			RETURN refusal('too_large', 'one transaction can submit under at most 5000 names '
				'with a limit, debounce keys and locks with on_conflict reject; commit, and go on '
				'in another');
		END IF;
	END IF;
	IF j ? 'after_tag' THEN
		SELECT coalesce(jsonb_agg(id), '[]') INTO tagged FROM (
			SELECT t.job_id AS id FROM job_tag t WHERE t.tag = j ->> 'after_tag'
			ORDER BY t.job_id LIMIT {{AFTER_TAG_MAX}} + 1) oldest;
		IF jsonb_array_length(tagged) > {{AFTER_TAG_MAX}} THEN
			RETURN refusal('too_large', 'after_tag: over {{AFTER_TAG_MAX}} jobs have the tag; '
				'give each batch a tag of its own');
		END IF;
		j := j || jsonb_build_object('after', coalesce(j -> 'after', '[]') || tagged);
	END IF;
	IF j @> '{"always": true}' AND j ? 'after' THEN
		SELECT refusal('wrong_state', format('always needs Drover 0.2 on every host, and host %s '
			'runs %s; upgrade or stop that one', host, version)) INTO refused
		FROM node WHERE {{runs_old_release}} AND expires_at > _now LIMIT 1;
		IF FOUND THEN RETURN refused; END IF;
	END IF;
	_run_at := _now + coalesce(j -> 'delay_ms', j -> 'debounce_ms', '0')::bigint;
	IF j ? 'at' THEN
		BEGIN
			_run_at := extract(epoch FROM (j ->> 'at')::timestamptz) * 1000;
		EXCEPTION WHEN data_exception THEN
			RETURN refusal('invalid', 'at: there is no such time');
		END;
	END IF;

	IF j ? 'debounce_ms' THEN
		_debounce := debounce_key(j, _queue);
		answer := debounce(_debounce, j, ({{clock_read}}));
		IF answer IS NOT NULL THEN RETURN answer; END IF;
	END IF;

	-- These locks keep the parents from being deleted before a supervisor has seen this job.
	IF j ? 'after' THEN
		PERFORM FROM drover.job
		WHERE id = ANY (ARRAY(SELECT jsonb_array_elements_text(j -> 'after')::bigint))
		FOR KEY SHARE;
	END IF;

	SELECT * INTO a FROM admit(job_name(j), _queue,
		coalesce(nullif(j ->> 'host', 'any'), ''),
		CASE WHEN j ?| {{NEEDS_NEW_WORKER}} THEN {{NEED_NEW_WORKER}}
			WHEN j ?| {{JOB_FIELD_SINCE_0_2}} THEN {{NEED_NEW_SUPERVISOR}} ELSE '' END ||
		CASE WHEN j ? 'group' THEN {{NEED_GROUPED}} ELSE '' END ||
		CASE WHEN j @> '{"no_slot": true}' THEN {{NEED_NO_SLOT}} ELSE '' END ||
		CASE WHEN j ? 'url' THEN 'http' WHEN task IS NULL THEN 'shell'
			WHEN j ?| {{NEEDS_SHELL}} THEN 'shell:' || task ELSE 'task:' || task END,
		CASE WHEN j -> 'after' <> '[]' THEN 'blocked' WHEN _run_at > _now THEN 'delayed'
			WHEN _lock IS NOT NULL THEN 'blocked' ELSE 'waiting' END,
		coalesce(j -> 'priority', job_option('priority') -> 'default')::bigint,
		_run_at, (j ? 'at')::integer, _lock, j ->> 'idempotency_key', NULL, session_user::text,
		(j - {{JOB_FIELD_IS_COLUMN}})::text, _now, nullif(j -> 'after', '[]'),
		coalesce((j ->> 'max_waiting')::bigint, 0), coalesce((j ->> 'max_pending')::bigint, 0),
		_lock IS NOT NULL AND j @> '{"on_conflict": "reject"}', false);
	IF a.verdict = {{ADMIT_OK}} AND _debounce IS NOT NULL THEN
		INSERT INTO debounce VALUES (_debounce, a.id, 0) {{debounce_merge}};
	END IF;
	IF a.verdict = {{ADMIT_OK}} AND j ? 'expires_ms' THEN
		INSERT INTO followup (job_id, attempt, action, due_at)
		VALUES (a.id, 0, {{FOLLOWUP_EXPIRE}}, _now + (j ->> 'expires_ms')::bigint);
		PERFORM pg_notify('drover', ({{NEWS_HOUSEKEEPING}})::text);
	END IF;

	RETURN CASE
	WHEN a.verdict = {{ADMIT_NO_PARENT}} THEN
		refusal('not_found', format('after: there is no job %s', a.id))
	WHEN a.verdict IN ({{ADMIT_MAX_WAITING}}, {{ADMIT_MAX_PENDING}})
	AND j ->> 'on_full' = 'reject' THEN
		refusal('queue_full', format('%s jobs of this name are already there, the newest '
			'being %s; submit it later', a.n, a.id))
	WHEN a.verdict = {{ADMIT_LOCK_IN_USE}} THEN
		refusal('lock_in_use', format('job %s, which is %s, has the lock %s; '
			'"droverctl why %1$s" says what it waits for', a.id, a.state, _lock))
	WHEN a.verdict = {{ADMIT_BUSY}} THEN
		refusal('timeout', 'another transaction is submitting the same, and lock_timeout ran '
			'out; try again')
	ELSE jsonb_build_object('id', a.id,
		'state', CASE a.verdict WHEN {{ADMIT_OK}} THEN announce(a.id) ELSE a.state END,
		'coalesced', a.verdict IN ({{ADMIT_MAX_WAITING}}, {{ADMIT_MAX_PENDING}}),
		'duplicate', a.verdict = {{ADMIT_DUPLICATE}})
	END;
END $$;
