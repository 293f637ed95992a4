-- The schema on PostgreSQL.  Times are milliseconds since the epoch, by the database's clock.

-- name: migration_1
CREATE TABLE meta (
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
{{job_indexes}}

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

-- Blocked jobs, and locks, that want another look.  A transaction leaves a row here when it
-- cannot finish the matter without waiting for another.
CREATE TABLE recheck (
	id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
	job_id bigint,
	lock_key text COLLATE "C"
);

-- Changes to the number of jobs in a lane and a state.  Writers only add rows, so they never wait
-- for each other; a chore folds the rows together.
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
{{schedule_indexes}}

-- One for each supervisor's directory.
CREATE TABLE node (
	id text COLLATE "C" PRIMARY KEY,
	host text NOT NULL,
	pid bigint NOT NULL,
	version text NOT NULL,
	lease_ms bigint NOT NULL,
	heartbeat_at bigint NOT NULL,
	expires_at bigint NOT NULL,
	-- JSON: see queue/roster.h.
	workers text NOT NULL
);

-- A node's recent commits, by which it learns the fate of one whose reply was lost.  They are not
-- in the node's row, whose versions would pile up beside a long transaction.  Those of its spare
-- line have a + after the node's id.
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

{{submit_functions}}
