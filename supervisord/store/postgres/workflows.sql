-- The functions besides drover.submit() that applications call.  Each changes the job's row, which
-- stays locked until the caller commits, and leaves the consequences to a supervisor as a followup.
-- Names in capitals come from generate_sql.c.

-- name: as_drover
SECURITY DEFINER SET search_path = drover, pg_temp SET enable_seqscan = off SET jit = off

-- name: workflow_routines

CREATE OR REPLACE FUNCTION submit_or_raise(job jsonb) RETURNS bigint LANGUAGE plpgsql
{{as_drover}} AS $$
DECLARE
	answer jsonb := submit(job);
BEGIN
	IF answer ? 'error' THEN
		RAISE EXCEPTION 'drover: %: %', answer #>> '{error,code}', answer #>> '{error,message}'
			USING DETAIL = (answer -> 'error')::text;
	END IF;
	RETURN (answer ->> 'id')::bigint;
END $$;

CREATE OR REPLACE FUNCTION follow_up(j job, action integer) RETURNS jsonb LANGUAGE sql AS $$
	INSERT INTO followup (job_id, attempt, action, due_at) VALUES (j.id, j.attempt, action, 0);
	SELECT pg_notify('drover', ({{NEWS_HOUSEKEEPING}})::text);
	SELECT jsonb_build_object('id', j.id, 'state', j.state);
$$;

CREATE OR REPLACE FUNCTION no_such_job(id bigint) RETURNS jsonb LANGUAGE sql AS $$
	SELECT refusal('not_found', format('there is no job %s', id))
$$;

-- A job that is running is only asked to stop, so its state in the answer is still running.
CREATE OR REPLACE FUNCTION cancel(id bigint) RETURNS jsonb LANGUAGE plpgsql {{as_drover}} AS $$
DECLARE
	j job;
	why text := 'cancelled by ' || session_user;
BEGIN
	SELECT * INTO j FROM job WHERE job.id = cancel.id FOR NO KEY UPDATE;
	IF NOT FOUND THEN RETURN no_such_job(id); END IF;
	IF j.finished_at IS NOT NULL THEN
		RETURN refusal('wrong_state',
			format('job %s is %s; only unfinished jobs can be cancelled', id, j.state));
	END IF;
	IF j.state = 'running' THEN
		UPDATE job SET wish = 'cancelled', error = why WHERE job.id = j.id;
		RETURN follow_up(j, {{FOLLOWUP_MOVED}});
	END IF;
	INSERT INTO tally VALUES (j.queue, j.host, j.need, j.state, -1),
		(j.queue, j.host, j.need, 'cancelled', 1);
	DELETE FROM dependency WHERE child = j.id;
	UPDATE job SET state = 'cancelled', error = why, awaits = 0, gate = NULL,
		finished_at = ({{clock_read}})
	WHERE job.id = j.id RETURNING * INTO j;
	RETURN follow_up(j, {{FOLLOWUP_MOVED}});
END $$;

-- Why another job keeps this one from coming back, or null.  jobs/revive.c does the same.
CREATE OR REPLACE FUNCTION check_revival(j job) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
	sole boolean := j.lock_key IS NOT NULL AND spec_json(j.spec) ->> 'on_conflict' = 'reject';
	other bigint;
BEGIN
	IF (j.idem_key IS NOT NULL OR sole)
	AND current_setting('transaction_isolation') <> 'read committed' THEN
		RETURN refusal('invalid', 'keys and locks are exact only in READ COMMITTED; '
			'begin the transaction with that isolation level');
	END IF;
	IF (j.idem_key IS NOT NULL AND NOT has_many_locks() AND NOT admission_lock('key', j.idem_key))
	OR (sole AND NOT admission_lock('sole', j.lock_key)) THEN
		RETURN refusal('timeout', 'another transaction is submitting the same, and '
			'lock_timeout ran out; try again');
	END IF;
	SELECT id INTO other FROM job WHERE idem_key = j.idem_key AND {{key_is_live}};
	IF FOUND THEN
		RETURN refusal('wrong_state', format('job %s cannot come back, since job %s now has its '
			'idempotency key; use that one, or cancel or delete it first', j.id, other));
	END IF;
	SELECT id INTO other FROM job WHERE sole AND lock_key = j.lock_key AND {{unfinished}} LIMIT 1;
	IF FOUND THEN
		RETURN refusal('lock_in_use', format('job %s has the lock %s', other, j.lock_key));
	END IF;
	SELECT parent::bigint INTO other FROM jsonb_array_elements_text(spec_json(j.spec) -> 'after') parent
	WHERE NOT spec_json(j.spec) @> '{"always": true}'
		AND (SELECT state IN ('dead', 'cancelled') FROM job WHERE id = parent::bigint) LIMIT 1;
	IF FOUND THEN
		RETURN refusal('wrong_state', format('job %s runs after job %s, which has not completed; '
			'retry that one first', j.id, other));
	END IF;
	RETURN NULL;
END $$;

CREATE OR REPLACE FUNCTION retry(id bigint) RETURNS jsonb LANGUAGE plpgsql {{as_drover}} AS $$
DECLARE
	j job;
	_now bigint := ({{clock_read}});
	held boolean;
	has_parents boolean;
	refused jsonb;
BEGIN
	SELECT * INTO j FROM job WHERE job.id = retry.id FOR NO KEY UPDATE;
	IF NOT FOUND THEN RETURN no_such_job(id); END IF;
	held := j.state = 'paused' AND spec_json(j.gate) @> '{"kind": "hold"}';
	IF j.state NOT IN ('dead', 'cancelled') AND held IS NOT TRUE THEN
		RETURN refusal('wrong_state', format(
			'job %s is %s; only dead, cancelled and held jobs can be retried', id,
			(SELECT {{shown_state}} FROM (SELECT j.*) AS job)));
	END IF;
	refused := CASE WHEN NOT held THEN check_revival(j) END;
	IF refused IS NOT NULL THEN RETURN refused; END IF;

	has_parents := NOT held AND coalesce(spec_json(j.spec) -> 'after', '[]') <> '[]';
	INSERT INTO tally VALUES (j.queue, j.host, j.need, j.state, -1);
	DELETE FROM step
	WHERE job_id = j.id AND is_gate = {{STEP_SLEEP}} AND attempt = j.attempt AND finished_at > _now;
	DELETE FROM job_progress WHERE job_id = j.id;
	DELETE FROM cancelled_because WHERE job_id = j.id;
	UPDATE job SET turn = nextval('job_id'), run_at = _now, pinned = 0, finished_at = NULL,
		failures = 0, stalls = 0, error = NULL, gate = NULL, awaits = has_parents::integer,
		started_at = CASE WHEN held THEN started_at END,
		state = CASE WHEN has_parents OR (lock_key IS NOT NULL AND NOT held) THEN 'blocked'
			ELSE 'waiting' END
	WHERE job.id = j.id;
	j.state := announce(j.id);
	RETURN follow_up(j, {{FOLLOWUP_MOVED}});
END $$;

CREATE OR REPLACE FUNCTION send(id bigint, name text, value text DEFAULT '') RETURNS jsonb
LANGUAGE plpgsql {{as_drover}} AS $$
DECLARE
	j job;
	earlier integer;
BEGIN
	IF coalesce(octet_length(name), 0) NOT BETWEEN 1 AND {{NAME_MAX_BYTES}} THEN
		RETURN refusal('invalid', 'name: must be of 1 to {{NAME_MAX_BYTES}} bytes');
	END IF;
	IF octet_length(value) > {{PARAMS_MAX}} THEN
		RETURN refusal('too_large', 'value: is over 1 MiB; send where to find it instead');
	END IF;
	IF current_setting('transaction_isolation') <> 'read committed' THEN
		RETURN refusal('invalid', 'an event and its timeout exclude each other only in '
			'READ COMMITTED; begin the transaction with that isolation level');
	END IF;
	SELECT * INTO j FROM job WHERE job.id = send.id FOR NO KEY UPDATE;
	IF NOT FOUND THEN RETURN no_such_job(id); END IF;
	IF j.finished_at IS NOT NULL THEN
		RETURN refusal('wrong_state',
			format('job %s is %s, so it can be sent no event', id, j.state));
	END IF;
	SELECT is_gate INTO earlier FROM step WHERE job_id = j.id AND step.name = send.name
		AND is_gate IN ({{STEP_EVENT_SENT}}, {{STEP_EVENT_RECEIVED}}, {{STEP_EVENT_TIMED_OUT}});
	IF FOUND THEN
		RETURN refusal('wrong_state', format(CASE earlier WHEN {{STEP_EVENT_TIMED_OUT}}
			THEN 'job %s gave up on the event %s at its timeout, and has gone on without it'
			ELSE 'job %s has been sent the event %s already, and the first one stands' END,
			id, name));
	END IF;
	INSERT INTO step (job_id, is_gate, name, attempt, position, finished_at, truncated, output)
	VALUES (j.id, {{STEP_EVENT_SENT}}, send.name, j.attempt, -1, ({{clock_read}}), 0,
		convert_to(coalesce(value, ''), 'UTF8'));
	j.state := (SELECT {{shown_state}} FROM (SELECT j.*) AS job);
	RETURN follow_up(j, {{FOLLOWUP_WAKE}});
END $$;

REVOKE EXECUTE ON FUNCTION submit_or_raise, cancel, retry, send, follow_up, check_revival FROM PUBLIC;
