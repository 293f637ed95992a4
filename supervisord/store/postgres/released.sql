-- The released migrations for PostgreSQL.  NEVER CHANGE THEIR STATEMENTS: stores in use were made
-- by them.  They include no other statement, and a test has their checksums.  Comments may change.
-- Migrations that are not yet released are in schema.sql.
--
-- Times are milliseconds since the epoch, by the database's clock.

-- name: migration_1
CREATE TABLE meta (
	-- The oldest format whose supervisors may still use this store.
	version integer NOT NULL,
	-- Tells this store's jobs from another's, in an HTTP job's Idempotency-Key.
	id text NOT NULL DEFAULT replace(gen_random_uuid()::text, '-', ''),
	-- The last step of the clock that delays were corrected for.
	stepped_at bigint NOT NULL DEFAULT 0,
	stepped_by bigint NOT NULL DEFAULT 0
);
INSERT INTO meta (version) VALUES (0);

-- Ids, and the turns of jobs that come back by retry.
CREATE SEQUENCE job_id;

-- Not a CHECK of the table's, which every statement that writes would parse again.
CREATE DOMAIN job_state AS text COLLATE "C" CHECK (VALUE IN ('waiting', 'running', 'completed',
	'blocked', 'delayed', 'paused', 'dead', 'cancelled'));

-- struct job in store/job.h explains the columns.
CREATE TABLE job (
	-- With room for the versions that a job's claim and its result add.
	id bigint PRIMARY KEY WITH (fillfactor = 30),
	priority bigint NOT NULL,
	turn bigint NOT NULL,
	run_at bigint NOT NULL,
	created_at bigint NOT NULL,
	attempt integer NOT NULL DEFAULT 0,
	failures integer NOT NULL DEFAULT 0,
	stalls integer NOT NULL DEFAULT 0,
	awaits smallint NOT NULL,
	pinned smallint NOT NULL,
	started_at bigint,
	finished_at bigint,
	state job_state NOT NULL,
	queue text COLLATE "C" NOT NULL,
	host text COLLATE "C" NOT NULL,
	need text COLLATE "C" NOT NULL,
	name text COLLATE "C" NOT NULL,
	node text COLLATE "C",
	ran_on text,
	wish text,
	gate text,
	lock_key text COLLATE "C",
	idem_key text COLLATE "C",
	schedule text COLLATE "C",
	submitter text,
	error text,
	-- Text, since jsonb cannot hold \u0000 and would reorder params.
	spec text NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_threshold = 10000,
	vacuum_truncate = false);
CREATE INDEX job_waiting ON job (queue, host, need, priority, turn) WHERE state = 'waiting';
CREATE INDEX job_delayed ON job (run_at) WHERE state = 'delayed';
CREATE INDEX job_running ON job (id) WHERE state = 'running';
CREATE INDEX job_paused ON job (id) WHERE state = 'paused';
CREATE INDEX job_wished ON job (node) WHERE wish IS NOT NULL;
CREATE INDEX job_queued ON job (name, queue, id) WHERE (state = 'waiting' OR state = 'blocked' OR state = 'delayed')
;
CREATE INDEX job_locking ON job (lock_key, state, awaits, priority, turn)
	WHERE lock_key IS NOT NULL AND finished_at IS NULL
;
CREATE UNIQUE INDEX job_key ON job (idem_key) WHERE idem_key IS NOT NULL AND state <> 'dead' AND state <> 'cancelled'
;


-- Attempts that have ended.  The running one is in its job's row.
CREATE TABLE attempt (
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
	stderr bytea,
	PRIMARY KEY (job_id, number)
);
-- For stats.  Unlike a B-tree, it costs a write next to nothing.
CREATE INDEX attempt_finished ON attempt USING brin (finished_at) WITH (autosummarize = on);

-- Finished steps and approved gates.
CREATE TABLE step (
	job_id bigint NOT NULL,
	is_gate smallint NOT NULL,
	name text COLLATE "C" NOT NULL,
	attempt integer NOT NULL,
	position bigint NOT NULL,
	finished_at bigint NOT NULL,
	truncated smallint NOT NULL,
	output bytea NOT NULL,
	PRIMARY KEY (job_id, is_gate, name)
);

-- The job that holds each lock, or is first in line for it.
CREATE TABLE lock (
	lock_key text COLLATE "C" PRIMARY KEY,
	job_id bigint NOT NULL
);

-- Who to wake when a job is final.
CREATE TABLE dependency (
	parent bigint NOT NULL,
	child bigint NOT NULL,
	PRIMARY KEY (parent, child)
);
CREATE INDEX dependency_child ON dependency (child);

-- Blocked jobs, and locks, that must be checked again.  A transaction leaves a row here when it
-- cannot finish the matter without waiting for another.
CREATE TABLE recheck (
	id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
	job_id bigint,
	lock_key text COLLATE "C"
);

-- Changes to the number of jobs in a lane and a state.  Writers only add rows, so they never wait
-- for each other; housekeeping merges the rows.
CREATE TABLE tally (
	queue text COLLATE "C" NOT NULL,
	host text COLLATE "C" NOT NULL,
	need text COLLATE "C" NOT NULL,
	state text COLLATE "C" NOT NULL,
	n bigint NOT NULL
) WITH (vacuum_truncate = false);

-- Queues that have been paused or limited.
CREATE TABLE queue (
	name text COLLATE "C" PRIMARY KEY,
	paused smallint NOT NULL DEFAULT 0,
	max_running bigint,
	rate text
);

-- Recent starts in queues that have a rate.
CREATE TABLE queue_start (
	queue text COLLATE "C" NOT NULL,
	at bigint NOT NULL,
	n bigint NOT NULL
);
CREATE INDEX queue_start_at ON queue_start (queue, at);

-- struct schedule in cron/schedule.h explains the columns.
CREATE TABLE schedule (
	name text COLLATE "C" PRIMARY KEY,
	expr text NOT NULL,
	tz text NOT NULL,
	overlap text NOT NULL,
	catch_up text NOT NULL,
	expect_success bigint NOT NULL,
	job text NOT NULL,
	task_defaults text NOT NULL,
	home text,
	source text COLLATE "C",
	boot_node text COLLATE "C",
	boot_host text,
	boot_id text,
	set_by text NOT NULL,
	set_at bigint NOT NULL,
	paused smallint NOT NULL DEFAULT 0,
	next_at bigint NOT NULL DEFAULT 0,
	skips bigint NOT NULL DEFAULT 0,
	watched_from bigint NOT NULL DEFAULT 0,
	alarm_at bigint NOT NULL DEFAULT 0,
	alarmed_for bigint NOT NULL DEFAULT 0,
	-- When a supervisor should next look at it: for a tick, or for an alarm.
	due_at bigint
);

-- A tick and its job, or a stretch of ticks that made none.  The job's ending is copied here.
CREATE TABLE run (
	id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
	schedule text COLLATE "C" NOT NULL,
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
	CHECK ((job_id IS NULL) = (skipped > 0))
);
CREATE INDEX schedule_due ON schedule (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX schedule_source ON schedule (source) WHERE source IS NOT NULL;
CREATE INDEX schedule_boot ON schedule (boot_node) WHERE boot_node IS NOT NULL;
CREATE UNIQUE INDEX run_tick ON run (schedule, tick) WHERE cause = 'tick';
CREATE INDEX run_order ON run (schedule, id);
CREATE INDEX run_made ON run (schedule, job_id) WHERE job_id IS NOT NULL;
CREATE INDEX run_success ON run (schedule, finished_at) WHERE state = 'completed';
CREATE INDEX run_age ON run (recorded_at);


-- One for each supervisor's directory.
CREATE TABLE node (
	id text COLLATE "C" PRIMARY KEY,
	host text NOT NULL,
	pid bigint NOT NULL,
	version text NOT NULL,
	lease_ms bigint NOT NULL,
	heartbeat_at bigint NOT NULL,
	expires_at bigint NOT NULL,
	-- JSON: see jobs/roster.h.
	workers text NOT NULL
);

-- A node's recent commits, by which it learns whether one whose reply was lost took effect.  They
-- are not in the node's row, whose versions would pile up beside a long transaction.  Those of its
-- results thread have a + after the node's id.
CREATE TABLE batch (
	node text COLLATE "C" NOT NULL,
	number bigint NOT NULL,
	PRIMARY KEY (node, number)
);

-- jsonb refuses \u0000.
CREATE FUNCTION spec_json(spec text) RETURNS jsonb LANGUAGE sql IMMUTABLE AS $$
	SELECT regexp_replace(spec, E'(?<!\\\\)((\\\\\\\\)*)\\\\u0000', E'\\1\\\\ufffd', 'g')::jsonb
$$;

-- For applications.  The join keeps it from being updatable.
CREATE VIEW jobs AS
SELECT j.id, j.name, j.queue, j.state::text, j.priority, nullif(j.host, '') AS host,
	spec_json(j.spec) -> 'params' AS params,
	coalesce(spec_json(j.spec) -> 'tags', '[]') AS tags,
	j.lock_key AS lock, j.idem_key AS idempotency_key, j.schedule, j.submitter AS "user",
	j.failures + (j.state = 'completed')::integer AS attempts_made, j.stalls,
	a.exit_code, j.error, spec_json(a.result) AS result,
	to_timestamp(j.created_at / 1000.0) AS created_at, to_timestamp(j.run_at / 1000.0) AS run_at,
	to_timestamp(j.started_at / 1000.0) AS started_at,
	to_timestamp(j.finished_at / 1000.0) AS finished_at
FROM job j LEFT JOIN attempt a ON a.job_id = j.id AND a.number = j.attempt;

-- The functions of 0.1.0.  Today's routines are installed over them.  The view job_field and
-- check_value() are no longer used; they stay because dropping the view would wait for every open
-- transaction that has submitted a job.
CREATE FUNCTION lock_id(kind text, name text) RETURNS bigint LANGUAGE sql IMMUTABLE AS $$
	SELECT pg_catalog.hashtextextended('drover ' || kind || ' ' || name, 0)
$$;
CREATE FUNCTION admission_lock(kind text, name text) RETURNS boolean LANGUAGE plpgsql AS $$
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
CREATE FUNCTION rivals(_name text, _queue text, _run_at bigint, started_too boolean, most bigint,
	OUT n bigint, OUT newest bigint) LANGUAGE plpgsql AS $$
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
CREATE FUNCTION admit(_name text, _queue text, _host text, _need text, _state text,
	_priority bigint, _run_at bigint, _pinned bigint, _lock text, _key text, _schedule text,
	_submitter text, _spec text, _now bigint, _after jsonb, max_waiting bigint,
	max_pending bigint, sole boolean, dry_run boolean,
	OUT verdict integer, OUT id bigint, OUT state text, OUT n bigint)
LANGUAGE plpgsql AS $$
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
CREATE VIEW job_field (key, type, least, most, pattern, is_list) AS VALUES
	('name', 'string', 1, 255, NULL, false),
	('task', 'string', 1, 255, NULL, false),
	('argv', 'string', 0, 3145728, NULL, true),
	('shell', 'string', 1, 3145728, NULL, false),
	('url', 'string', 1, 8192, '(?i)^https?://[^/?#[:space:][:cntrl:]][^[:space:][:cntrl:]]*$', false),
	('method', 'string', 1, 255, '^[-[:alnum:]_]+$', false),
	('headers', 'string', 0, 8192, '^[-[:alnum:]!#$%&''*+.^_`|~]+:[^[:cntrl:]]*$', true),
	('body', 'string', 0, 1048576, NULL, false),
	('params', 'any', 0, 1048576, NULL, false),
	('stdin', 'string', 0, 1048576, NULL, false),
	('queue', 'string', 1, 255, NULL, false),
	('priority', 'integer', -2147483648, 2147483647, NULL, false),
	('tags', 'string', 1, 255, NULL, true),
	('delay_ms', 'integer', 0, 3153600000000, NULL, false),
	('at', 'string', 1, 40, '^[0-9]{4}-[0-9-]{5}[T ][0-9:.]+(Z|[-+][0-9:]+)$', false),
	('host', 'string', 1, 255, NULL, false),
	('after', 'integer', 1, 9223372036854775807, NULL, true),
	('timeout_ms', 'integer', 0, 3153600000000, NULL, false),
	('max_attempts', 'integer', 1, 2147483647, NULL, false),
	('max_stalled', 'integer', 1, 2147483647, NULL, false),
	('at_most_once', 'boolean', 0, 0, NULL, false),
	('backoff_type', 'string', 1, 255, '^(exponential|fixed)$', false),
	('backoff_delay_ms', 'integer', 0, 3153600000000, NULL, false),
	('backoff_jitter', 'number', 0, 1, NULL, false),
	('on_failure', 'string', 1, 255, NULL, false),
	('max_waiting', 'integer', 1, 2147483647, NULL, false),
	('max_pending', 'integer', 1, 2147483647, NULL, false),
	('on_full', 'string', 1, 255, '^(coalesce|reject)$', false),
	('idempotency_key', 'string', 1, 255, NULL, false),
	('lock_path', 'string', 1, 2000, '^(/|(/(?![.][.]?(/|$))[^/]+)+/?)$', false),
	('lock', 'string', 1, 255, NULL, false),
	('on_conflict', 'string', 1, 255, '^(wait|reject)$', false),
	('cwd', 'string', 1, 4095, '^/', false),
	('env', 'object', 0, 0, NULL, false),
	('env_file', 'string', 1, 4095, '^/', false),
	('max_memory', 'integer', 1048576, 9223372036854775807, NULL, false),
	('max_cpu_time_ms', 'integer', 1, 3153600000000, NULL, false),
	('nice', 'integer', -20, 19, NULL, false);
CREATE FUNCTION refusal(code text, message text) RETURNS jsonb LANGUAGE sql IMMUTABLE AS $$
	SELECT jsonb_build_object('error', jsonb_build_object('code', code, 'message', message))
$$;
CREATE FUNCTION check_value(f job_field, value jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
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
END $$;
CREATE FUNCTION count_of(j jsonb, path jsonpath) RETURNS integer LANGUAGE sql IMMUTABLE AS $$
	SELECT jsonb_array_length(jsonb_path_query_array(j, path))
$$;
CREATE FUNCTION has_too_many_values(j jsonb) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
	SELECT count_of(j, 'strict $.** ? (@.type() == "array" || @.type() == "object").type()') > 180000
		OR count_of(j, 'strict $.**.type()')
			+ count_of(j, 'strict $.** ? (@.type() == "object").*.type()') > 540000
$$;
CREATE FUNCTION check_job(j jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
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
CREATE FUNCTION job_name(j jsonb) RETURNS text LANGUAGE sql IMMUTABLE AS $$
	SELECT coalesce(j ->> 'name', j ->> 'task', left(coalesce(
		substring(j ->> 'url' FROM '://(?:[^/?#]*@)?([^/?#:]+)'),
		substring(j -> 'argv' ->> 0 FROM '([^/]+)/*$'),
		substring(substring(j ->> 'shell' FROM '^ *([[:alnum:]_./-]+)(?: |$)') FROM '([^/]+)$'),
		'sh'), 60))
$$;
CREATE FUNCTION announce(_id bigint) RETURNS text LANGUAGE plpgsql AS $$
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
CREATE FUNCTION submit(job jsonb) RETURNS jsonb LANGUAGE plpgsql
SECURITY DEFINER SET search_path = drover, pg_temp SET enable_seqscan = off SET jit = off AS $$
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
END $$;
REVOKE EXECUTE ON FUNCTION submit, admit, announce, admission_lock FROM PUBLIC;
