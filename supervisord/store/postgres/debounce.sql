-- --debounce, for drover.submit() and for jobs/debounce.c, which says how it works.

-- The keys of the JSON array $1 whose locks could not be had.
-- name: debounce_keys_busy
SELECT name FROM json_array_elements_text($1::json) AS name
WHERE NOT pg_try_advisory_xact_lock(lock_id('debounce', name))

-- name: debounce_routines

-- As admission.c makes it.
CREATE OR REPLACE FUNCTION debounce_key(j jsonb, queue text) RETURNS text
LANGUAGE sql IMMUTABLE AS $$
	SELECT coalesce('key ' || (j ->> 'debounce_key'),
		octet_length(queue) || ' ' || queue || ' ' || job_name(j))
$$;

-- jsonb cannot hold \u0000, so that goes by another name meanwhile.
CREATE OR REPLACE FUNCTION with_params(spec text, params jsonb) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	nul text := gen_random_uuid();
	rest jsonb := regexp_replace(spec, $re$(?<!\\)((?:\\\\)*)\\u0000$re$, $re$\1$re$ || nul, 'g');
BEGIN
	RETURN replace((rest - 'params' || CASE WHEN params IS NULL THEN '{}'
		ELSE jsonb_build_object('params', params) END)::text, nul, $re$\u0000$re$);
END $$;

-- Returns submit()'s answer, or null if a job is to be added.
CREATE OR REPLACE FUNCTION debounce(_key text, given jsonb, _now bigint) RETURNS jsonb
LANGUAGE plpgsql AS $$
DECLARE
	j job;
	new_state text;
BEGIN
	IF NOT admission_lock('debounce', _key) THEN
		RETURN refusal('timeout', 'another transaction is submitting the same, and '
			'lock_timeout ran out; try again');
	END IF;
	SELECT * INTO j FROM job
	WHERE id = (SELECT job_id FROM debounce WHERE debounce.name = _key AND {{debounce_is_open}})
	FOR NO KEY UPDATE;
	IF NOT FOUND OR j.attempt > 0 OR j.finished_at IS NOT NULL OR EXISTS (
		SELECT FROM job WHERE idem_key = given ->> 'idempotency_key' AND {{key_is_live}}) THEN
		RETURN NULL;
	END IF;
	j.spec := with_params(j.spec, given -> 'params');
	IF is_too_large(spec_json(j.spec)) THEN
		RETURN refusal('too_large', format('job %s would be too large with these params', j.id));
	END IF;
	new_state := CASE j.awaits WHEN 0 THEN 'delayed' ELSE 'blocked' END;
	UPDATE job SET spec = j.spec, state = new_state, pinned = 0,
		run_at = _now + (given ->> 'debounce_ms')::bigint
	WHERE id = j.id;
	UPDATE debounce SET number = 0 WHERE debounce.name = _key;
	IF j.state <> new_state THEN
		INSERT INTO tally VALUES (j.queue, j.host, j.need, j.state, -1),
			(j.queue, j.host, j.need, new_state, 1);
	END IF;
	IF j.state = 'waiting' AND j.lock_key IS NOT NULL THEN
		INSERT INTO recheck (lock_key) VALUES (j.lock_key);
	END IF;
	PERFORM pg_notify('drover', ({{NEWS_HOUSEKEEPING}})::text);
	RETURN jsonb_build_object('id', j.id, 'state', new_state, 'coalesced', true, 'duplicate', false);
END $$;

REVOKE EXECUTE ON FUNCTION debounce FROM PUBLIC;
