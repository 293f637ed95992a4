-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

CREATE SCHEMA drover;


ALTER SCHEMA drover OWNER TO drover;

CREATE DOMAIN drover.job_state AS text COLLATE pg_catalog."C"
	CONSTRAINT job_state_check CHECK ((VALUE = ANY (ARRAY['waiting'::text, 'running'::text, 'completed'::text, 'blocked'::text, 'delayed'::text, 'paused'::text, 'dead'::text, 'cancelled'::text])));


ALTER DOMAIN drover.job_state OWNER TO drover;

CREATE FUNCTION drover.admission_lock(kind text, name text) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
DECLARE
	id bigint := lock_id(kind, name);
	given_up text := coalesce(current_setting('drover.given_up', true), '');
BEGIN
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


ALTER FUNCTION drover.admission_lock(kind text, name text) OWNER TO drover;

CREATE FUNCTION drover.admit(_name text, _queue text, _host text, _need text, _state text, _priority bigint, _run_at bigint, _pinned bigint, _lock text, _key text, _schedule text, _submitter text, _spec text, _now bigint, _after jsonb, max_waiting bigint, max_pending bigint, sole boolean, dry_run boolean, OUT verdict integer, OUT id bigint, OUT state text, OUT n bigint) RETURNS record
    LANGUAGE plpgsql
    AS $$
#variable_conflict use_column
DECLARE
	other bigint;
BEGIN
	IF (_key IS NOT NULL AND NOT admission_lock('key', _key))
	OR (max_waiting + max_pending > 0 AND NOT admission_lock('name', _queue || ' ' || _name))
	OR (sole AND NOT admission_lock('sole', _lock)) THEN
		verdict := 6;
		RETURN;
	END IF;
	IF _key IS NOT NULL THEN
		SELECT id INTO other FROM job WHERE idem_key = _key AND idem_key IS NOT NULL AND state <> 'dead' AND state <> 'cancelled'
;
		IF other IS NOT NULL THEN verdict := 1; END IF;
	END IF;
	IF verdict IS NULL AND _after IS NOT NULL THEN
		SELECT parent::bigint INTO other FROM jsonb_array_elements_text(_after) parent
		WHERE (SELECT id FROM job WHERE id = parent::bigint) IS NULL LIMIT 1;
		IF other IS NOT NULL THEN verdict := 2; END IF;
	END IF;
	IF verdict IS NULL AND max_waiting > 0 THEN
		SELECT * INTO n, other
		FROM rivals(_name, _queue, greatest(_run_at, _now), false, max_waiting);
		IF n >= max_waiting THEN verdict := 3; END IF;
	END IF;
	IF verdict IS NULL AND max_pending > 0 THEN
		SELECT * INTO n, other
		FROM rivals(_name, _queue, greatest(_run_at, _now), true, max_pending);
		IF n >= max_pending THEN verdict := 4; END IF;
	END IF;
	IF verdict IS NULL AND sole THEN
		other := coalesce(
			(SELECT id FROM job WHERE finished_at IS NULL

				AND id = (SELECT job_id FROM lock WHERE lock.lock_key = _lock)),
			(SELECT id FROM job WHERE lock_key = _lock AND finished_at IS NULL
 LIMIT 1));
		IF other IS NOT NULL THEN verdict := 5; END IF;
	END IF;
	IF verdict IS NOT NULL THEN
		id := other;
		state := (SELECT state FROM job WHERE id = other);
		RETURN;
	END IF;
	verdict := 0;
	state := _state;
	IF dry_run THEN RETURN; END IF;
	id := nextval('job_id');
	INSERT INTO job (id, turn, name, queue, host, need, state, awaits, priority, run_at, pinned,
		lock_key, idem_key, schedule, submitter, spec, created_at)
	VALUES (admit.id, admit.id, _name, _queue, _host, _need, _state,
		(_after IS NOT NULL)::integer, _priority, _run_at, _pinned, _lock, _key, _schedule,
		_submitter, _spec, _now);
END $$;


ALTER FUNCTION drover.admit(_name text, _queue text, _host text, _need text, _state text, _priority bigint, _run_at bigint, _pinned bigint, _lock text, _key text, _schedule text, _submitter text, _spec text, _now bigint, _after jsonb, max_waiting bigint, max_pending bigint, sole boolean, dry_run boolean, OUT verdict integer, OUT id bigint, OUT state text, OUT n bigint) OWNER TO drover;

CREATE FUNCTION drover.announce(_id bigint) RETURNS text
    LANGUAGE plpgsql
    AS $$
DECLARE
	j job;
BEGIN
	SELECT * INTO j FROM job WHERE id = _id;
	IF j.state = 'blocked' AND j.awaits = 0
	AND NOT EXISTS (SELECT FROM job WHERE lock_key = j.lock_key AND finished_at IS NULL
 AND id <> _id)
	AND pg_try_advisory_xact_lock(lock_id('lock', j.lock_key)) THEN
		INSERT INTO lock VALUES (j.lock_key, _id) ON CONFLICT DO NOTHING;
		IF FOUND THEN
			UPDATE job SET state = 'waiting' WHERE id = _id RETURNING * INTO j;
		END IF;
	END IF;
	IF j.state = 'blocked' THEN INSERT INTO recheck (job_id) VALUES (_id); END IF;
	INSERT INTO tally VALUES (j.queue, j.host, j.need, j.state, 1);
	PERFORM pg_notify('drover', CASE j.state WHEN 'waiting' THEN '1' ELSE '2' END);
	RETURN j.state;
END $$;


ALTER FUNCTION drover.announce(_id bigint) OWNER TO drover;

CREATE FUNCTION drover.check_job(j jsonb) RETURNS jsonb
    LANGUAGE plpgsql
    AS $$
DECLARE
	given record;
	f job_field;
	wrong jsonb;
	clash text;
	size bigint := octet_length(j::text);
BEGIN
	IF size > 3145728 OR (size > 360000 AND has_too_many_values(j)) THEN
		RETURN refusal('too_large',
			'the job is over 3 MiB, or has too many values; put its data in a file');
	END IF;
	FOR given IN SELECT * FROM jsonb_each(j) LOOP
		SELECT * INTO f FROM job_field WHERE key = given.key;
		IF NOT FOUND THEN
			RETURN refusal('invalid',
				format('unknown key "%s"; drover-protocol(7) lists the keys', given.key));
		ELSIF NOT f.is_list THEN
			wrong := check_value(f, given.value);
		ELSIF jsonb_typeof(given.value) <> 'array' THEN
			wrong := refusal('invalid', f.key || ': must be an array');
		ELSE
			SELECT w INTO wrong FROM jsonb_array_elements(given.value) e, check_value(f, e) w
			WHERE w IS NOT NULL LIMIT 1;
		END IF;
		IF wrong IS NOT NULL THEN RETURN wrong; END IF;
	END LOOP;
	SELECT keys INTO clash FROM unnest(ARRAY['task, argv, shell, url', 'delay_ms, at',
		'lock_path, lock']) keys
	WHERE (SELECT count(*) FROM unnest(string_to_array(keys, ', ')) k WHERE j ? k) > 1;
	RETURN CASE
	WHEN clash IS NOT NULL THEN refusal('invalid', 'give only one of ' || clash)
	WHEN NOT j ?| '{name,task,argv,shell,url}' THEN
		refusal('invalid', 'nothing to run; give name, argv, shell or url')
	WHEN j ? 'argv' AND coalesce(j -> 'argv' ->> 0, '') = '' THEN
		refusal('invalid', 'the program''s name is empty')
	WHEN j ?| '{max_waiting,max_pending}' AND NOT j ?| '{name,task}' THEN
		refusal('invalid', 'max_waiting and max_pending count the jobs of one name; give name')
	WHEN j ?| '{method,headers,body}' AND NOT j ? 'url' THEN
		refusal('invalid', 'method, headers and body need url')
	WHEN j ? 'url' AND j ?| '{stdin,cwd,env,env_file,max_memory,max_cpu_time_ms,nice}' THEN
		refusal('invalid', 'the options of a process do not go with url')
	END;
END $$;


ALTER FUNCTION drover.check_job(j jsonb) OWNER TO drover;

CREATE VIEW drover.job_field AS
 SELECT "*VALUES*".column1 AS key,
    "*VALUES*".column2 AS type,
    "*VALUES*".column3 AS "least",
    "*VALUES*".column4 AS most,
    "*VALUES*".column5 AS pattern,
    "*VALUES*".column6 AS is_list
   FROM (VALUES ('name'::text,'string'::text,1,255,NULL::text,false), ('task'::text,'string'::text,1,255,NULL::text,false), ('argv'::text,'string'::text,0,3145728,NULL::text,true), ('shell'::text,'string'::text,1,3145728,NULL::text,false), ('url'::text,'string'::text,1,8192,'(?i)^https?://[^/?#[:space:][:cntrl:]][^[:space:][:cntrl:]]*$'::text,false), ('method'::text,'string'::text,1,255,'^[-[:alnum:]_]+$'::text,false), ('headers'::text,'string'::text,0,8192,'^[-[:alnum:]!#$%&''*+.^_`|~]+:[^[:cntrl:]]*$'::text,true), ('body'::text,'string'::text,0,1048576,NULL::text,false), ('params'::text,'any'::text,0,1048576,NULL::text,false), ('stdin'::text,'string'::text,0,1048576,NULL::text,false), ('queue'::text,'string'::text,1,255,NULL::text,false), ('priority'::text,'integer'::text,'-2147483648'::integer,2147483647,NULL::text,false), ('tags'::text,'string'::text,1,255,NULL::text,true), ('delay_ms'::text,'integer'::text,0,'3153600000000'::bigint,NULL::text,false), ('at'::text,'string'::text,1,40,'^[0-9]{4}-[0-9-]{5}[T ][0-9:.]+(Z|[-+][0-9:]+)$'::text,false), ('host'::text,'string'::text,1,255,NULL::text,false), ('after'::text,'integer'::text,1,'9223372036854775807'::bigint,NULL::text,true), ('timeout_ms'::text,'integer'::text,0,'3153600000000'::bigint,NULL::text,false), ('max_attempts'::text,'integer'::text,1,2147483647,NULL::text,false), ('max_stalled'::text,'integer'::text,1,2147483647,NULL::text,false), ('at_most_once'::text,'boolean'::text,0,0,NULL::text,false), ('backoff_type'::text,'string'::text,1,255,'^(exponential|fixed)$'::text,false), ('backoff_delay_ms'::text,'integer'::text,0,'3153600000000'::bigint,NULL::text,false), ('backoff_jitter'::text,'number'::text,0,1,NULL::text,false), ('on_failure'::text,'string'::text,1,255,NULL::text,false), ('max_waiting'::text,'integer'::text,1,2147483647,NULL::text,false), ('max_pending'::text,'integer'::text,1,2147483647,NULL::text,false), ('on_full'::text,'string'::text,1,255,'^(coalesce|reject)$'::text,false), ('idempotency_key'::text,'string'::text,1,255,NULL::text,false), ('lock_path'::text,'string'::text,1,2000,'^(/|(/(?![.][.]?(/|$))[^/]+)+/?)$'::text,false), ('lock'::text,'string'::text,1,255,NULL::text,false), ('on_conflict'::text,'string'::text,1,255,'^(wait|reject)$'::text,false), ('cwd'::text,'string'::text,1,4095,'^/'::text,false), ('env'::text,'object'::text,0,0,NULL::text,false), ('env_file'::text,'string'::text,1,4095,'^/'::text,false), ('max_memory'::text,'integer'::text,1048576,'9223372036854775807'::bigint,NULL::text,false), ('max_cpu_time_ms'::text,'integer'::text,1,'3153600000000'::bigint,NULL::text,false), ('nice'::text,'integer'::text,'-20'::integer,19,NULL::text,false)) "*VALUES*";


ALTER TABLE drover.job_field OWNER TO drover;

CREATE FUNCTION drover.check_value(f drover.job_field, value jsonb) RETURNS jsonb
    LANGUAGE plpgsql
    AS $_$
DECLARE
	body text := value #>> '{}';
	wanted text := CASE f.type WHEN 'integer' THEN 'number' ELSE f.type END;
BEGIN
	IF f.type IN ('string', 'any') AND octet_length(body) + 2 * (f.type = 'any')::integer > f.most THEN
		RETURN refusal('too_large', format('%s: is over %s bytes', f.key, f.most));
	ELSIF f.type = 'any' THEN
		IF jsonb_path_exists(value, 'strict $.**{27} ? (@.type() == "array" || @.type() == "object")')
		THEN
			RETURN refusal('too_large', f.key || ': is nested over 27 deep; flatten it');
		ELSIF jsonb_path_exists(value,
			'strict $.** ? (@.type() == "number" && @.abs() > 9223372036854775807)') THEN
			RETURN refusal('invalid', f.key || ': holds a number of over 63 bits; quote it');
		END IF;
	ELSIF jsonb_typeof(value) <> wanted THEN
		RETURN refusal('invalid', format('%s: must be of the JSON type %s', f.key, wanted));
	ELSIF wanted = 'number' THEN
		IF body::numeric NOT BETWEEN f.least AND f.most
		OR (f.type = 'integer' AND body !~ '^-?[0-9]+$') THEN
			RETURN refusal('invalid', format('%s: must be a%s number from %s to %s', f.key,
				CASE f.type WHEN 'integer' THEN ' whole' END, f.least, f.most));
		END IF;
	ELSIF f.type = 'string' AND octet_length(body) < f.least THEN
		RETURN refusal('invalid', f.key || ': must not be empty');
	ELSIF body !~ f.pattern THEN
		RETURN refusal('invalid', format('%s: must match %s', f.key, f.pattern));
	ELSIF f.type = 'object' THEN
		IF EXISTS (SELECT FROM jsonb_each(value) e
			WHERE e.key !~ '^[^=]+$' OR jsonb_typeof(e.value) <> 'string') THEN
			RETURN refusal('invalid', f.key || ': must be a map of names to strings');
		END IF;
	END IF;
	RETURN NULL;
END $_$;


ALTER FUNCTION drover.check_value(f drover.job_field, value jsonb) OWNER TO drover;

CREATE FUNCTION drover.count_of(j jsonb, path jsonpath) RETURNS integer
    LANGUAGE sql IMMUTABLE
    AS $$
	SELECT jsonb_array_length(jsonb_path_query_array(j, path))
$$;


ALTER FUNCTION drover.count_of(j jsonb, path jsonpath) OWNER TO drover;

CREATE FUNCTION drover.has_too_many_values(j jsonb) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    AS $_$
	SELECT count_of(j, 'strict $.** ? (@.type() == "array" || @.type() == "object").type()') > 180000
		OR count_of(j, 'strict $.**.type()')
			+ count_of(j, 'strict $.** ? (@.type() == "object").*.type()') > 540000
$_$;


ALTER FUNCTION drover.has_too_many_values(j jsonb) OWNER TO drover;

CREATE FUNCTION drover.job_name(j jsonb) RETURNS text
    LANGUAGE sql IMMUTABLE
    AS $_$
	SELECT coalesce(j ->> 'name', j ->> 'task', left(coalesce(
		substring(j ->> 'url' FROM '://(?:[^/?#]*@)?([^/?#:]+)'),
		substring(j -> 'argv' ->> 0 FROM '([^/]+)/*$'),
		substring(substring(j ->> 'shell' FROM '^ *([[:alnum:]_./-]+)(?: |$)') FROM '([^/]+)$'),
		'sh'), 60))
$_$;


ALTER FUNCTION drover.job_name(j jsonb) OWNER TO drover;

CREATE FUNCTION drover.lock_id(kind text, name text) RETURNS bigint
    LANGUAGE sql IMMUTABLE
    AS $$
	SELECT pg_catalog.hashtextextended('drover ' || kind || ' ' || name, 0)
$$;


ALTER FUNCTION drover.lock_id(kind text, name text) OWNER TO drover;

CREATE FUNCTION drover.refusal(code text, message text) RETURNS jsonb
    LANGUAGE sql IMMUTABLE
    AS $$
	SELECT jsonb_build_object('error', jsonb_build_object('code', code, 'message', message))
$$;


ALTER FUNCTION drover.refusal(code text, message text) OWNER TO drover;

CREATE FUNCTION drover.rivals(_name text, _queue text, _run_at bigint, started_too boolean, most bigint, OUT n bigint, OUT newest bigint) RETURNS record
    LANGUAGE plpgsql
    AS $$
BEGIN
	SELECT count(*), max(id) INTO n, newest FROM (
		(SELECT id FROM job
		 WHERE name = _name AND queue = _queue AND (state = 'waiting' OR state = 'blocked' OR state = 'delayed')

			AND (state <> 'delayed' OR run_at <= _run_at)
		 ORDER BY id DESC LIMIT greatest(most, 1000))
		UNION ALL SELECT id FROM job
			WHERE started_too AND state = 'running' AND name = _name AND queue = _queue
		UNION ALL SELECT id FROM job
			WHERE started_too AND state = 'paused' AND name = _name AND queue = _queue) r;
END $$;


ALTER FUNCTION drover.rivals(_name text, _queue text, _run_at bigint, started_too boolean, most bigint, OUT n bigint, OUT newest bigint) OWNER TO drover;

CREATE FUNCTION drover.spec_json(spec text) RETURNS jsonb
    LANGUAGE sql IMMUTABLE
    AS $$
	SELECT regexp_replace(spec, E'(?<!\\\\)((\\\\\\\\)*)\\\\u0000', E'\\1\\\\ufffd', 'g')::jsonb
$$;


ALTER FUNCTION drover.spec_json(spec text) OWNER TO drover;

CREATE FUNCTION drover.submit(job jsonb) RETURNS jsonb
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'drover', 'pg_temp'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $_$
DECLARE
	j jsonb;
	_now bigint := extract(epoch FROM clock_timestamp()) * 1000;
	_run_at bigint;
	_lock text;
	guarded boolean;
	wrong jsonb;
	a record;
BEGIN
	IF jsonb_typeof(job) IS DISTINCT FROM 'object' THEN
		RETURN refusal('invalid', 'a job is a JSON object, such as {"name": "mail"}');
	END IF;
	SELECT coalesce(jsonb_object_agg(key, value), '{}') INTO j FROM jsonb_each(job)
	WHERE value <> 'null';
	wrong := check_job(j);
	IF wrong IS NOT NULL THEN RETURN wrong; END IF;
	_lock := coalesce(j ->> 'lock', regexp_replace(j ->> 'lock_path', '(?<=.)/$', ''));
	IF current_setting('transaction_isolation') <> 'read committed'
	AND (j ?| '{max_waiting,max_pending,idempotency_key}' OR _lock IS NOT NULL) THEN
		RETURN refusal('invalid', 'limits, keys and locks are exact only in READ COMMITTED; '
			'begin the transaction with that isolation level');
	END IF;
	_run_at := _now + coalesce((j ->> 'delay_ms')::bigint, 0);
	IF j ? 'at' THEN
		BEGIN
			_run_at := extract(epoch FROM (j ->> 'at')::timestamptz) * 1000;
		EXCEPTION WHEN data_exception THEN
			RETURN refusal('invalid', 'at: there is no such time');
		END;
	END IF;
	guarded := j ?| '{cwd,env,env_file}';
	SELECT * INTO a FROM admit(job_name(j), coalesce(j ->> 'queue', 'default'),
		coalesce(nullif(j ->> 'host', 'any'), ''),
		CASE WHEN j ? 'url' THEN 'http' WHEN j ?| '{argv,shell}' THEN 'shell'
			ELSE CASE WHEN guarded THEN 'shell:' ELSE 'task:' END
				|| coalesce(j ->> 'task', j ->> 'name') END,
		CASE WHEN j -> 'after' <> '[]' THEN 'blocked' WHEN _run_at > _now THEN 'delayed'
			WHEN _lock IS NOT NULL THEN 'blocked' ELSE 'waiting' END,
		coalesce((j ->> 'priority')::bigint, 0), _run_at, (j ? 'at')::integer, _lock,
		j ->> 'idempotency_key', NULL, session_user::text,
		(j - '{name,queue,priority,host}'::text[])::text, _now, nullif(j -> 'after', '[]'),
		coalesce((j ->> 'max_waiting')::bigint, 0), coalesce((j ->> 'max_pending')::bigint, 0),
		_lock IS NOT NULL AND j @> '{"on_conflict": "reject"}', false);
	RETURN CASE
	WHEN a.verdict = 2 THEN refusal('not_found', format('after: there is no job %s', a.id))
	WHEN a.verdict IN (3, 4) AND j ->> 'on_full' = 'reject' THEN
		refusal('queue_full', format('%s jobs of this name are already there, the newest '
			'being %s; submit it later', a.n, a.id))
	WHEN a.verdict = 5 THEN
		refusal('lock_in_use', format('job %s, which is %s, has the lock %s; '
			'"droverctl why %1$s" says what it waits for', a.id, a.state, _lock))
	WHEN a.verdict = 6 THEN
		refusal('timeout', 'another transaction is submitting the same, and lock_timeout ran '
			'out; try again')
	ELSE jsonb_build_object('id', a.id,
		'state', CASE a.verdict WHEN 0 THEN announce(a.id) ELSE a.state END,
		'coalesced', a.verdict IN (3, 4), 'duplicate', a.verdict = 1)
	END;
END $_$;


ALTER FUNCTION drover.submit(job jsonb) OWNER TO drover;

SET default_tablespace = '';

SET default_table_access_method = heap;

CREATE TABLE drover.attempt (
    job_id bigint NOT NULL,
    started_at bigint NOT NULL,
    finished_at bigint NOT NULL,
    duration_ms bigint NOT NULL,
    stdout_bytes bigint NOT NULL,
    stderr_bytes bigint NOT NULL,
    number integer NOT NULL,
    exit_code bigint,
    signal bigint,
    http_status bigint,
    host text NOT NULL,
    outcome text NOT NULL,
    error text,
    result text,
    stdout bytea,
    stderr bytea
);


ALTER TABLE drover.attempt OWNER TO drover;

CREATE TABLE drover.batch (
    node text NOT NULL COLLATE pg_catalog."C",
    number bigint NOT NULL
);


ALTER TABLE drover.batch OWNER TO drover;

CREATE TABLE drover.dependency (
    parent bigint NOT NULL,
    child bigint NOT NULL
);


ALTER TABLE drover.dependency OWNER TO drover;

CREATE TABLE drover.job (
    id bigint NOT NULL,
    priority bigint NOT NULL,
    turn bigint NOT NULL,
    run_at bigint NOT NULL,
    created_at bigint NOT NULL,
    attempt integer DEFAULT 0 NOT NULL,
    failures integer DEFAULT 0 NOT NULL,
    stalls integer DEFAULT 0 NOT NULL,
    awaits smallint NOT NULL,
    pinned smallint NOT NULL,
    started_at bigint,
    finished_at bigint,
    state drover.job_state NOT NULL,
    queue text NOT NULL COLLATE pg_catalog."C",
    host text NOT NULL COLLATE pg_catalog."C",
    need text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    node text COLLATE pg_catalog."C",
    ran_on text,
    wish text,
    gate text,
    lock_key text COLLATE pg_catalog."C",
    idem_key text COLLATE pg_catalog."C",
    schedule text COLLATE pg_catalog."C",
    submitter text,
    error text,
    spec text NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.02', autovacuum_vacuum_threshold='10000', vacuum_truncate='false');


ALTER TABLE drover.job OWNER TO drover;

CREATE SEQUENCE drover.job_id
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


ALTER TABLE drover.job_id OWNER TO drover;

CREATE VIEW drover.jobs AS
 SELECT j.id,
    j.name,
    j.queue,
    (j.state)::text AS state,
    j.priority,
    NULLIF(j.host, ''::text) AS host,
    (drover.spec_json(j.spec) -> 'params'::text) AS params,
    COALESCE((drover.spec_json(j.spec) -> 'tags'::text), '[]'::jsonb) AS tags,
    j.lock_key AS lock,
    j.idem_key AS idempotency_key,
    j.schedule,
    j.submitter AS "user",
    (j.failures + (((j.state)::text = 'completed'::text))::integer) AS attempts_made,
    j.stalls,
    a.exit_code,
    j.error,
    drover.spec_json(a.result) AS result,
    to_timestamp((((j.created_at)::numeric / 1000.0))::double precision) AS created_at,
    to_timestamp((((j.run_at)::numeric / 1000.0))::double precision) AS run_at,
    to_timestamp((((j.started_at)::numeric / 1000.0))::double precision) AS started_at,
    to_timestamp((((j.finished_at)::numeric / 1000.0))::double precision) AS finished_at
   FROM (drover.job j
     LEFT JOIN drover.attempt a ON (((a.job_id = j.id) AND (a.number = j.attempt))));


ALTER TABLE drover.jobs OWNER TO drover;

CREATE TABLE drover.lock (
    lock_key text NOT NULL COLLATE pg_catalog."C",
    job_id bigint NOT NULL
);


ALTER TABLE drover.lock OWNER TO drover;

CREATE TABLE drover.meta (
    version integer NOT NULL,
    id text DEFAULT replace((gen_random_uuid())::text, '-'::text, ''::text) NOT NULL,
    stepped_at bigint DEFAULT 0 NOT NULL,
    stepped_by bigint DEFAULT 0 NOT NULL
);


ALTER TABLE drover.meta OWNER TO drover;

CREATE TABLE drover.node (
    id text NOT NULL COLLATE pg_catalog."C",
    host text NOT NULL,
    pid bigint NOT NULL,
    version text NOT NULL,
    lease_ms bigint NOT NULL,
    heartbeat_at bigint NOT NULL,
    expires_at bigint NOT NULL,
    workers text NOT NULL
);


ALTER TABLE drover.node OWNER TO drover;

CREATE TABLE drover.queue (
    name text NOT NULL COLLATE pg_catalog."C",
    paused smallint DEFAULT 0 NOT NULL,
    max_running bigint,
    rate text
);


ALTER TABLE drover.queue OWNER TO drover;

CREATE TABLE drover.queue_start (
    queue text NOT NULL COLLATE pg_catalog."C",
    at bigint NOT NULL,
    n bigint NOT NULL
);


ALTER TABLE drover.queue_start OWNER TO drover;

CREATE TABLE drover.recheck (
    id bigint NOT NULL,
    job_id bigint,
    lock_key text COLLATE pg_catalog."C"
);


ALTER TABLE drover.recheck OWNER TO drover;

ALTER TABLE drover.recheck ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME drover.recheck_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


CREATE TABLE drover.run (
    id bigint NOT NULL,
    schedule text NOT NULL COLLATE pg_catalog."C",
    cause text NOT NULL,
    tick bigint NOT NULL,
    recorded_at bigint NOT NULL,
    job_id bigint,
    skipped bigint NOT NULL,
    last_tick bigint,
    reason text,
    state text,
    finished_at bigint,
    outcome text,
    exit_code bigint,
    signal bigint,
    http_status bigint,
    duration_ms bigint,
    CONSTRAINT run_check CHECK (((job_id IS NULL) = (skipped > 0)))
);


ALTER TABLE drover.run OWNER TO drover;

ALTER TABLE drover.run ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME drover.run_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


CREATE TABLE drover.schedule (
    name text NOT NULL COLLATE pg_catalog."C",
    expr text NOT NULL,
    tz text NOT NULL,
    overlap text NOT NULL,
    catch_up text NOT NULL,
    expect_success bigint NOT NULL,
    job text NOT NULL,
    task_defaults text NOT NULL,
    home text,
    source text COLLATE pg_catalog."C",
    boot_node text COLLATE pg_catalog."C",
    boot_host text,
    boot_id text,
    set_by text NOT NULL,
    set_at bigint NOT NULL,
    paused smallint DEFAULT 0 NOT NULL,
    next_at bigint DEFAULT 0 NOT NULL,
    skips bigint DEFAULT 0 NOT NULL,
    watched_from bigint DEFAULT 0 NOT NULL,
    alarm_at bigint DEFAULT 0 NOT NULL,
    alarmed_for bigint DEFAULT 0 NOT NULL,
    due_at bigint
);


ALTER TABLE drover.schedule OWNER TO drover;

CREATE TABLE drover.step (
    job_id bigint NOT NULL,
    is_gate smallint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    attempt integer NOT NULL,
    "position" bigint NOT NULL,
    finished_at bigint NOT NULL,
    truncated smallint NOT NULL,
    output bytea NOT NULL
);


ALTER TABLE drover.step OWNER TO drover;

CREATE TABLE drover.tally (
    queue text NOT NULL COLLATE pg_catalog."C",
    host text NOT NULL COLLATE pg_catalog."C",
    need text NOT NULL COLLATE pg_catalog."C",
    state text NOT NULL COLLATE pg_catalog."C",
    n bigint NOT NULL
)
WITH (vacuum_truncate='false');


ALTER TABLE drover.tally OWNER TO drover;

INSERT INTO drover.attempt VALUES (1, 1798156800375, 1798156800390, 11, 5, 0, 1, 0, NULL, NULL, 'one', 'succeeded', NULL, NULL, '\x7469636b0a', NULL);
INSERT INTO drover.attempt VALUES (3, 1798158600427, 1798158600429, 0, 0, 0, 1, NULL, NULL, NULL, 'one', 'succeeded', NULL, NULL, NULL, NULL);
INSERT INTO drover.attempt VALUES (5, 1798158600496, 1798158600500, 0, 0, 0, 1, NULL, NULL, NULL, 'one', 'succeeded', NULL, NULL, NULL, NULL);
INSERT INTO drover.attempt VALUES (6, 1798158600520, 1798158600523, 1, 6, 4, 1, 0, NULL, NULL, 'one', 'succeeded', NULL, NULL, '\x6f757400ff0a', '\x6572720a');
INSERT INTO drover.attempt VALUES (8, 1798158600540, 1798158600548, 7, 6, 0, 1, 1, NULL, NULL, 'one', 'failed', 'exited with code 1', NULL, '\x74727920310a', NULL);
INSERT INTO drover.attempt VALUES (8, 1798158600553, 1798158600555, 1, 6, 0, 2, 0, NULL, NULL, 'one', 'succeeded', NULL, NULL, '\x74727920320a', NULL);
INSERT INTO drover.attempt VALUES (10, 1798158600565, 1798158600591, 25, 19, 0, 1, 7, NULL, NULL, 'one', 'failed', 'exited with code 7', NULL, '\x6275696c7420696e20617474656d707420310a', NULL);
INSERT INTO drover.attempt VALUES (11, 1798158600594, 1798158600595, 0, 0, 0, 1, NULL, NULL, NULL, 'one', 'succeeded', NULL, NULL, NULL, NULL);
INSERT INTO drover.attempt VALUES (13, 1798158600626, 1798158600733, 106, 0, 0, 1, NULL, 15, NULL, 'one', 'timed_out', 'timed out after 100ms; allow more with --timeout', NULL, NULL, NULL);
INSERT INTO drover.attempt VALUES (15, 1798158600789, 1798158600790, 1, 0, 0, 1, NULL, NULL, NULL, 'one', 'succeeded', NULL, '{"rows":3,"note":"é"}', NULL, NULL);
INSERT INTO drover.attempt VALUES (20, 1798158600841, 1798158600880, 36, 19, 0, 1, NULL, 15, NULL, 'one', 'paused', NULL, NULL, '\x6275696c7420696e20617474656d707420310a', NULL);
INSERT INTO drover.attempt VALUES (20, 1798158600899, 1798158600924, 18, 34, 0, 2, NULL, 15, NULL, 'one', 'paused', NULL, NULL, '\x6275696c7420696e20617474656d707420310a666972737420617070726f7665640a', NULL);
INSERT INTO drover.attempt VALUES (24, 1798158600943, 1798158600947, 1, 0, 0, 1, 1, NULL, NULL, 'one', 'failed', 'exited with code 1', NULL, NULL, NULL);


INSERT INTO drover.batch VALUES ('ca384db00bbe4d8c', 4);
INSERT INTO drover.batch VALUES ('ca384db00bbe4d8c', 5);
INSERT INTO drover.batch VALUES ('ca384db00bbe4d8c', 6);
INSERT INTO drover.batch VALUES ('ca384db00bbe4d8c', 7);
INSERT INTO drover.batch VALUES ('ca384db00bbe4d8c', 8);
INSERT INTO drover.batch VALUES ('ca384db00bbe4d8c', 9);
INSERT INTO drover.batch VALUES ('ca384db00bbe4d8c', 10);
INSERT INTO drover.batch VALUES ('ca384db00bbe4d8c', 12);
INSERT INTO drover.batch VALUES ('ca384db00bbe4d8c', 13);
INSERT INTO drover.batch VALUES ('ca384db00bbe4d8c', 14);
INSERT INTO drover.batch VALUES ('ca384db00bbe4d8c', 15);
INSERT INTO drover.batch VALUES ('ca384db00bbe4d8c', 16);
INSERT INTO drover.batch VALUES ('ca384db00bbe4d8c', 17);
INSERT INTO drover.batch VALUES ('ca384db00bbe4d8c', 18);
INSERT INTO drover.batch VALUES ('ca384db00bbe4d8c', 19);
INSERT INTO drover.batch VALUES ('ca384db00bbe4d8c', 20);
INSERT INTO drover.batch VALUES ('ca384db00bbe4d8c', 21);
INSERT INTO drover.batch VALUES ('ca384db00bbe4d8c', 22);
INSERT INTO drover.batch VALUES ('ca384db00bbe4d8c', 24);
INSERT INTO drover.batch VALUES ('ca384db00bbe4d8c', 25);
INSERT INTO drover.batch VALUES ('ca384db00bbe4d8c', 26);
INSERT INTO drover.batch VALUES ('ca384db00bbe4d8c', 27);
INSERT INTO drover.batch VALUES ('ca384db00bbe4d8c', 28);
INSERT INTO drover.batch VALUES ('ca384db00bbe4d8c', 29);
INSERT INTO drover.batch VALUES ('ca384db00bbe4d8c', 30);
INSERT INTO drover.batch VALUES ('ca384db00bbe4d8c', 31);
INSERT INTO drover.batch VALUES ('ca384db00bbe4d8c', 33);
INSERT INTO drover.batch VALUES ('ca384db00bbe4d8c', 35);
INSERT INTO drover.batch VALUES ('ca384db00bbe4d8c', 37);
INSERT INTO drover.batch VALUES ('ca384db00bbe4d8c', 41);
INSERT INTO drover.batch VALUES ('ca384db00bbe4d8c', 42);
INSERT INTO drover.batch VALUES ('ca384db00bbe4d8c', 43);
INSERT INTO drover.batch VALUES ('ca384db00bbe4d8c', 44);
INSERT INTO drover.batch VALUES ('ca384db00bbe4d8c', 45);
INSERT INTO drover.batch VALUES ('ca384db00bbe4d8c', 46);
INSERT INTO drover.batch VALUES ('ca384db00bbe4d8c', 48);
INSERT INTO drover.batch VALUES ('ca384db00bbe4d8c', 49);
INSERT INTO drover.batch VALUES ('ca384db00bbe4d8c', 50);
INSERT INTO drover.batch VALUES ('ca384db00bbe4d8c', 51);
INSERT INTO drover.batch VALUES ('ca384db00bbe4d8c', 52);
INSERT INTO drover.batch VALUES ('ca384db00bbe4d8c', 53);
INSERT INTO drover.batch VALUES ('ca384db00bbe4d8c', 55);
INSERT INTO drover.batch VALUES ('ca384db00bbe4d8c', 56);
INSERT INTO drover.batch VALUES ('ca384db00bbe4d8c', 60);
INSERT INTO drover.batch VALUES ('ca384db00bbe4d8c', 61);
INSERT INTO drover.batch VALUES ('ca384db00bbe4d8c', 62);
INSERT INTO drover.batch VALUES ('ca384db00bbe4d8c', 64);
INSERT INTO drover.batch VALUES ('ca384db00bbe4d8c', 65);
INSERT INTO drover.batch VALUES ('ca384db00bbe4d8c', 67);
INSERT INTO drover.batch VALUES ('ca384db00bbe4d8c', 68);
INSERT INTO drover.batch VALUES ('ca384db00bbe4d8c', 70);
INSERT INTO drover.batch VALUES ('ca384db00bbe4d8c', 71);
INSERT INTO drover.batch VALUES ('ca384db00bbe4d8c', 73);
INSERT INTO drover.batch VALUES ('ca384db00bbe4d8c', 74);
INSERT INTO drover.batch VALUES ('ca384db00bbe4d8c', 75);
INSERT INTO drover.batch VALUES ('ca384db00bbe4d8c', 76);
INSERT INTO drover.batch VALUES ('ca384db00bbe4d8c', 77);
INSERT INTO drover.batch VALUES ('ca384db00bbe4d8c', 78);
INSERT INTO drover.batch VALUES ('ca384db00bbe4d8c', 79);


INSERT INTO drover.dependency VALUES (20, 29);
INSERT INTO drover.dependency VALUES (24, 29);


INSERT INTO drover.job VALUES (1, 0, 1, 1798156800365, 1798156800365, 1, 0, 0, 0, 0, 1798156800375, 1798156800390, 'completed', 'default', 'one', 'shell', 'resting', 'ca384db00bbe4d8c', 'one', NULL, NULL, 'schedule:resting', NULL, 'resting', 'root', NULL, '{"shell":"echo tick","cwd":"/","max_attempts":1,"schedule":"resting","tick":"2026-12-25T00:00:00.365Z","lock":"schedule:resting","on_conflict":"wait"}');
INSERT INTO drover.job VALUES (3, 0, 3, 1798158600420, 1798158600420, 1, 0, 0, 0, 0, 1798158600427, 1798158600429, 'completed', 'default', '', 'task:noop', 'daily', 'ca384db00bbe4d8c', 'one', NULL, NULL, NULL, NULL, 'daily', NULL, NULL, '{"task":"noop","params":{"n":1},"max_attempts":1,"schedule":"daily","tick":"2026-12-25T00:30:00.000Z"}');
INSERT INTO drover.job VALUES (5, -3, 5, 1798158600492, 1798158600492, 1, 0, 0, 0, 0, 1798158600496, 1798158600500, 'completed', 'default', '', 'task:noop', 'plain', 'ca384db00bbe4d8c', 'one', NULL, NULL, NULL, 'once', NULL, 'root', NULL, '{"idempotency_key":"once","tags":["a","ü"],"params":{"z":[1,2.5,null],"a":"it''s \"quoted\"\n\\ \u0000 ☃"},"task":"noop"}');
INSERT INTO drover.job VALUES (6, 0, 6, 1798158600520, 1798158600520, 1, 0, 0, 0, 0, 1798158600520, 1798158600523, 'completed', 'default', 'one', 'shell', 'bytes', 'ca384db00bbe4d8c', 'one', NULL, NULL, NULL, NULL, NULL, 'root', NULL, '{"argv":["sh","-c","printf ''out\\0\\377\\n''; echo err >&2"],"cwd":"/"}');
INSERT INTO drover.job VALUES (8, 0, 8, 1798158600549, 1798158600538, 2, 1, 0, 0, 0, 1798158600553, 1798158600555, 'completed', 'default', 'one', 'shell', 'second try', 'ca384db00bbe4d8c', 'one', NULL, NULL, NULL, NULL, NULL, 'root', NULL, '{"shell":"echo try $DROVER_ATTEMPT; ! test $DROVER_ATTEMPT = 1","backoff_type":"fixed","backoff_delay_ms":1,"backoff_jitter":0.5,"cwd":"/"}');
INSERT INTO drover.job VALUES (10, 0, 10, 1798158600564, 1798158600564, 1, 1, 0, 0, 0, 1798158600565, 1798158600591, 'dead', 'default', 'one', 'shell', 'failed step', 'ca384db00bbe4d8c', 'one', NULL, NULL, NULL, 'given up', NULL, 'root', 'exited with code 7', '{"shell":"droverctl step build -- echo built in attempt $DROVER_ATTEMPT; ! test $DROVER_ATTEMPT = 1 || exit 7","max_attempts":1,"idempotency_key":"given up","on_failure":"noop","cwd":"/"}');
INSERT INTO drover.job VALUES (11, 0, 11, 1798158600591, 1798158600591, 1, 0, 0, 0, 0, 1798158600594, 1798158600595, 'completed', 'default', '', 'task:noop', 'noop', 'ca384db00bbe4d8c', 'one', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"alert":true,"params":{"id":10,"name":"failed step","queue":"default","state":"dead","priority":0,"host":"one","shell":"droverctl step build -- echo built in attempt $DROVER_ATTEMPT; ! test $DROVER_ATTEMPT = 1 || exit 7","max_attempts":1,"idempotency_key":"given up","on_failure":"noop","cwd":"/","max_stalled":5,"backoff_type":"exponential","backoff_delay_ms":1000,"backoff_jitter":0.2,"on_full":"coalesce","on_conflict":"wait","params":null,"tags":[],"timeout_ms":3600000,"user":"root","attempts_made":1,"stalls":0,"exit_code":7,"error":"exited with code 7","result":null,"created_at":"2026-12-25T00:30:00.564Z","run_at":"2026-12-25T00:30:00.564Z","started_at":"2026-12-25T00:30:00.565Z","finished_at":"2026-12-25T00:30:00.591Z","gate":null,"steps":[{"name":"build","attempt":1,"finished_at":"2026-12-25T00:30:00.579Z"}],"attempts":[{"number":1,"host":"one","outcome":"failed","exit_code":7,"signal":null,"http_status":null,"started_at":"2026-12-25T00:30:00.565Z","finished_at":"2026-12-25T00:30:00.591Z","duration_ms":25,"error":"exited with code 7"}]}}');
INSERT INTO drover.job VALUES (13, 0, 13, 1798158600625, 1798158600625, 1, 1, 0, 0, 0, 1798158600626, 1798158600733, 'dead', 'default', 'one', 'shell', 'timed out', 'ca384db00bbe4d8c', 'one', NULL, NULL, NULL, NULL, NULL, 'root', 'timed out after 100ms; allow more with --timeout', '{"argv":["sleep","600"],"timeout_ms":100,"at_most_once":true,"cwd":"/"}');
INSERT INTO drover.job VALUES (15, 0, 15, 1798158600788, 1798158600788, 1, 0, 0, 0, 0, 1798158600789, 1798158600790, 'completed', 'default', '', 'task:report', 'report', 'ca384db00bbe4d8c', 'one', NULL, NULL, NULL, NULL, NULL, 'root', NULL, '{}');
INSERT INTO drover.job VALUES (17, 0, 17, 1798162200796, 1798158600796, 0, 0, 0, 0, 0, NULL, 1798158600824, 'cancelled', 'default', '', 'http', 'request', NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'root', 'cancelled by root: not needed', '{"url":"http://user:secret@127.0.0.1:1/path?query","method":"PUT","headers":["X-Token: secret"],"body":"body","delay_ms":3600000}');
INSERT INTO drover.job VALUES (19, 0, 19, 1798158600804, 1798158600804, 0, 0, 0, 0, 0, NULL, 1798158600824, 'cancelled', 'default', '', 'task:noop', 'orphan', NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'root', 'cancelled because job 17, which it was to run after, is cancelled', '{"after":[17],"task":"noop"}');
INSERT INTO drover.job VALUES (20, 0, 20, 1798158600898, 1798158600839, 2, 0, 0, 0, 0, 1798158600899, NULL, 'paused', 'default', 'one', 'shell', 'gated', 'ca384db00bbe4d8c', 'one', NULL, '{"name":"ship","message":"Ship it?"}', '/usr', NULL, NULL, 'root', NULL, '{"lock_path":"/usr","shell":"droverctl step build -- echo built in attempt $DROVER_ATTEMPT; droverctl gate first; droverctl gate ship -m ''Ship it?''","cwd":"/"}');
INSERT INTO drover.job VALUES (22, 0, 22, 1798158600929, 1798158600929, 0, 0, 0, 0, 0, NULL, NULL, 'blocked', 'default', 'one', 'task:noop', 'behind the gate', NULL, NULL, NULL, NULL, '/usr', NULL, NULL, 'root', NULL, '{"lock_path":"/usr","task":"noop"}');
INSERT INTO drover.job VALUES (24, 0, 24, 1798162042922, 1798158600942, 1, 1, 0, 0, 0, 1798158600943, NULL, 'delayed', 'default', 'one', 'shell', 'backoff', 'ca384db00bbe4d8c', 'one', NULL, NULL, 'kept', NULL, NULL, 'root', 'exited with code 1', '{"shell":"! test $DROVER_ATTEMPT = 1","lock":"kept","backoff_delay_ms":3000000,"cwd":"/"}');
INSERT INTO drover.job VALUES (26, 0, 26, 1798158600954, 1798158600954, 0, 0, 0, 0, 0, NULL, NULL, 'blocked', 'default', '', 'task:noop', 'behind the backoff', NULL, NULL, NULL, NULL, 'kept', NULL, NULL, 'root', NULL, '{"lock":"kept","task":"noop"}');
INSERT INTO drover.job VALUES (28, 0, 28, 1798165800961, 1798158600961, 0, 0, 0, 0, 0, NULL, NULL, 'delayed', 'default', '', 'task:noop', 'later', NULL, NULL, NULL, NULL, NULL, 'pending', NULL, 'root', NULL, '{"delay_ms":7200000,"idempotency_key":"pending","max_waiting":1,"task":"noop"}');
INSERT INTO drover.job VALUES (29, 0, 29, 1798158600969, 1798158600969, 0, 0, 0, 1, 0, NULL, NULL, 'blocked', 'default', '', 'task:noop', 'child', NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'root', NULL, '{"after":[20,24],"task":"noop"}');
INSERT INTO drover.job VALUES (30, 0, 30, 1798158600984, 1798158600984, 1, 0, 0, 0, 0, 1798158600992, NULL, 'running', 'narrow', 'one', 'shell', 'running', 'ca384db00bbe4d8c', 'one', NULL, NULL, 'held', NULL, NULL, 'root', NULL, '{"lock":"held","timeout_ms":0,"shell":"droverctl step build -- echo built in attempt $DROVER_ATTEMPT; ! test $DROVER_ATTEMPT = 1 || exec sleep 600","cwd":"/"}');
INSERT INTO drover.job VALUES (32, 0, 32, 1798158601009, 1798158601009, 0, 0, 0, 0, 0, NULL, NULL, 'blocked', 'default', '', 'task:noop', 'behind the running', NULL, NULL, NULL, NULL, 'held', NULL, NULL, 'root', NULL, '{"lock":"held","task":"noop"}');
INSERT INTO drover.job VALUES (34, 2, 34, 1798158601015, 1798158601015, 0, 0, 0, 0, 0, NULL, NULL, 'waiting', 'narrow', '', 'task:noop', 'second in line', NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'root', NULL, '{"task":"noop"}');
INSERT INTO drover.job VALUES (36, 1, 36, 1798158601018, 1798158601018, 0, 0, 0, 0, 0, NULL, NULL, 'waiting', 'narrow', '', 'task:noop', 'first in line', NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'root', NULL, '{"task":"noop"}');
INSERT INTO drover.job VALUES (38, 0, 38, 1798158601032, 1798158601032, 0, 0, 0, 0, 0, NULL, NULL, 'waiting', 'held', 'one', 'shell', 'options', NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'root', NULL, '{"shell":"echo \"$WORD $(nice)\"; cat","env":{"WORD":"kept"},"params":[1],"nice":19,"max_memory":1099511627776,"max_cpu_time_ms":60000,"max_stalled":2,"max_pending":5,"on_full":"reject","cwd":"/"}');


INSERT INTO drover.lock VALUES ('/usr', 20);
INSERT INTO drover.lock VALUES ('kept', 24);
INSERT INTO drover.lock VALUES ('held', 30);


INSERT INTO drover.meta VALUES (1, '35f9dcc9946d4201bffd08846745d269', 1798158600413, 1799591);


INSERT INTO drover.node VALUES ('ca384db00bbe4d8c', 'one', 10258, '0.1.0', 3600000, 1798158600793, 1798162200793, '[{"pool":"default","pid":10290,"slots":4,"queues":[],"tasks":[],"kinds":["noop","command","http"],"allow_shell_jobs":true,"draining":false}]');


INSERT INTO drover.queue VALUES ('narrow', 0, 1, '100/1h');
INSERT INTO drover.queue VALUES ('held', 1, NULL, NULL);


INSERT INTO drover.queue_start VALUES ('narrow', 1798158600992, 1);


INSERT INTO drover.run OVERRIDING SYSTEM VALUE VALUES (1, 'resting', 'manual', 1798156800365, 1798156800365, 1, 0, NULL, NULL, 'completed', 1798156800390, 'succeeded', 0, NULL, NULL, 11);
INSERT INTO drover.run OVERRIDING SYSTEM VALUE VALUES (2, 'daily', 'tick', 1798158600000, 1798158600420, 3, 0, NULL, NULL, 'completed', 1798158600429, 'succeeded', NULL, NULL, NULL, 0);


INSERT INTO drover.schedule VALUES ('resting', '@every 6h', 'UTC', 'queue', 'none', 0, '{"name":"resting","shell":"echo tick","cwd":"/","max_attempts":1,"host":"one"}', '{}', NULL, NULL, NULL, NULL, NULL, 'root', 1798156800363, 1, 1798178400000, 0, 1798156800363, 0, 0, NULL);
INSERT INTO drover.schedule VALUES ('daily', '30 9 * * *', 'Asia/Tokyo', 'allow', 'all', 2592000000, '{"name":"daily","task":"noop","params":{"n":1},"max_attempts":1}', '{}', NULL, NULL, NULL, NULL, NULL, 'root', 1798156800355, 0, 1798245000000, 0, 1798156800355, 1800748800355, 0, 1798245000000);


INSERT INTO drover.step VALUES (10, 0, 'build', 1, 0, 1798158600579, 0, '\x6275696c7420696e20617474656d707420310a');
INSERT INTO drover.step VALUES (20, 0, 'build', 1, 0, 1798158600856, 0, '\x6275696c7420696e20617474656d707420310a');
INSERT INTO drover.step VALUES (20, 1, 'first', 1, 1, 1798158600898, 0, '\x666972737420617070726f766564');
INSERT INTO drover.step VALUES (30, 0, 'build', 1, 0, 1798158601006, 0, '\x6275696c7420696e20617474656d707420310a');


INSERT INTO drover.tally VALUES ('default', '', 'task:report', 'completed', 1);
INSERT INTO drover.tally VALUES ('default', '', 'task:noop', 'cancelled', 1);
INSERT INTO drover.tally VALUES ('default', 'one', 'shell', 'dead', 2);
INSERT INTO drover.tally VALUES ('default', '', 'http', 'cancelled', 1);
INSERT INTO drover.tally VALUES ('default', 'one', 'shell', 'completed', 3);
INSERT INTO drover.tally VALUES ('default', '', 'task:noop', 'completed', 3);
INSERT INTO drover.tally VALUES ('default', 'one', 'shell', 'running', 1);
INSERT INTO drover.tally VALUES ('default', 'one', 'shell', 'running', -1);
INSERT INTO drover.tally VALUES ('default', 'one', 'shell', 'paused', 1);
INSERT INTO drover.tally VALUES ('default', 'one', 'task:noop', 'blocked', 1);
INSERT INTO drover.tally VALUES ('default', 'one', 'shell', 'running', 1);
INSERT INTO drover.tally VALUES ('default', 'one', 'shell', 'delayed', 1);
INSERT INTO drover.tally VALUES ('default', 'one', 'shell', 'running', -1);
INSERT INTO drover.tally VALUES ('default', '', 'task:noop', 'blocked', 1);
INSERT INTO drover.tally VALUES ('default', '', 'task:noop', 'delayed', 1);
INSERT INTO drover.tally VALUES ('default', '', 'task:noop', 'blocked', 1);
INSERT INTO drover.tally VALUES ('narrow', 'one', 'shell', 'waiting', 1);
INSERT INTO drover.tally VALUES ('narrow', 'one', 'shell', 'waiting', -1);
INSERT INTO drover.tally VALUES ('narrow', 'one', 'shell', 'running', 1);
INSERT INTO drover.tally VALUES ('default', '', 'task:noop', 'blocked', 1);
INSERT INTO drover.tally VALUES ('narrow', '', 'task:noop', 'waiting', 1);
INSERT INTO drover.tally VALUES ('narrow', '', 'task:noop', 'waiting', 1);
INSERT INTO drover.tally VALUES ('held', 'one', 'shell', 'waiting', 1);


SELECT pg_catalog.setval('drover.job_id', 38, true);


SELECT pg_catalog.setval('drover.recheck_id_seq', 1, true);


SELECT pg_catalog.setval('drover.run_id_seq', 2, true);


ALTER TABLE ONLY drover.attempt
    ADD CONSTRAINT attempt_pkey PRIMARY KEY (job_id, number);


ALTER TABLE ONLY drover.batch
    ADD CONSTRAINT batch_pkey PRIMARY KEY (node, number);


ALTER TABLE ONLY drover.dependency
    ADD CONSTRAINT dependency_pkey PRIMARY KEY (parent, child);


ALTER TABLE ONLY drover.job
    ADD CONSTRAINT job_pkey PRIMARY KEY (id) WITH (fillfactor='30');


ALTER TABLE ONLY drover.lock
    ADD CONSTRAINT lock_pkey PRIMARY KEY (lock_key);


ALTER TABLE ONLY drover.node
    ADD CONSTRAINT node_pkey PRIMARY KEY (id);


ALTER TABLE ONLY drover.queue
    ADD CONSTRAINT queue_pkey PRIMARY KEY (name);


ALTER TABLE ONLY drover.recheck
    ADD CONSTRAINT recheck_pkey PRIMARY KEY (id);


ALTER TABLE ONLY drover.run
    ADD CONSTRAINT run_pkey PRIMARY KEY (id);


ALTER TABLE ONLY drover.schedule
    ADD CONSTRAINT schedule_pkey PRIMARY KEY (name);


ALTER TABLE ONLY drover.step
    ADD CONSTRAINT step_pkey PRIMARY KEY (job_id, is_gate, name);


CREATE INDEX attempt_finished ON drover.attempt USING brin (finished_at) WITH (autosummarize='on');


CREATE INDEX dependency_child ON drover.dependency USING btree (child);


CREATE INDEX job_delayed ON drover.job USING btree (run_at) WHERE ((state)::text = 'delayed'::text);


CREATE UNIQUE INDEX job_key ON drover.job USING btree (idem_key) WHERE ((idem_key IS NOT NULL) AND ((state)::text <> 'dead'::text) AND ((state)::text <> 'cancelled'::text));


CREATE INDEX job_locking ON drover.job USING btree (lock_key, state, awaits, priority, turn) WHERE ((lock_key IS NOT NULL) AND (finished_at IS NULL));


CREATE INDEX job_paused ON drover.job USING btree (id) WHERE ((state)::text = 'paused'::text);


CREATE INDEX job_queued ON drover.job USING btree (name, queue, id) WHERE (((state)::text = 'waiting'::text) OR ((state)::text = 'blocked'::text) OR ((state)::text = 'delayed'::text));


CREATE INDEX job_running ON drover.job USING btree (id) WHERE ((state)::text = 'running'::text);


CREATE INDEX job_waiting ON drover.job USING btree (queue, host, need, priority, turn) WHERE ((state)::text = 'waiting'::text);


CREATE INDEX job_wished ON drover.job USING btree (node) WHERE (wish IS NOT NULL);


CREATE INDEX queue_start_at ON drover.queue_start USING btree (queue, at);


CREATE INDEX run_age ON drover.run USING btree (recorded_at);


CREATE INDEX run_made ON drover.run USING btree (schedule, job_id) WHERE (job_id IS NOT NULL);


CREATE INDEX run_order ON drover.run USING btree (schedule, id);


CREATE INDEX run_success ON drover.run USING btree (schedule, finished_at) WHERE (state = 'completed'::text);


CREATE UNIQUE INDEX run_tick ON drover.run USING btree (schedule, tick) WHERE (cause = 'tick'::text);


CREATE INDEX schedule_boot ON drover.schedule USING btree (boot_node) WHERE (boot_node IS NOT NULL);


CREATE INDEX schedule_due ON drover.schedule USING btree (due_at) WHERE (due_at IS NOT NULL);


CREATE INDEX schedule_source ON drover.schedule USING btree (source) WHERE (source IS NOT NULL);


REVOKE ALL ON FUNCTION drover.admission_lock(kind text, name text) FROM PUBLIC;


REVOKE ALL ON FUNCTION drover.admit(_name text, _queue text, _host text, _need text, _state text, _priority bigint, _run_at bigint, _pinned bigint, _lock text, _key text, _schedule text, _submitter text, _spec text, _now bigint, _after jsonb, max_waiting bigint, max_pending bigint, sole boolean, dry_run boolean, OUT verdict integer, OUT id bigint, OUT state text, OUT n bigint) FROM PUBLIC;


REVOKE ALL ON FUNCTION drover.announce(_id bigint) FROM PUBLIC;


REVOKE ALL ON FUNCTION drover.submit(job jsonb) FROM PUBLIC;
