-- The migrations that have been released for SQLite.  NEVER CHANGE THEIR STATEMENTS: stores in use
-- were made by them.  They include no other statement, and a test has their checksums.  Comments
-- may change.  Migrations that are not yet released are in schema.sql.
--
-- postgres/released.sql has the same tables, and says what they are for.

-- name: migration_1
CREATE TABLE meta (
	id text NOT NULL,
	-- At least every id that was given out and is no longer in job.
	last_id integer NOT NULL
) STRICT;
INSERT INTO meta VALUES (lower(hex(randomblob(16))), 0);

CREATE TABLE job (
	id integer PRIMARY KEY,
	name text NOT NULL,
	queue text NOT NULL,
	host text NOT NULL,
	need text NOT NULL,
	-- Not IN, which would build a table for each row that is written.
	state text NOT NULL CHECK (state = 'waiting' OR state = 'running' OR state = 'completed'
		OR state = 'blocked' OR state = 'delayed' OR state = 'paused' OR state = 'dead'
		OR state = 'cancelled'),
	awaits integer NOT NULL,
	priority integer NOT NULL,
	turn integer NOT NULL,
	run_at integer NOT NULL,
	pinned integer NOT NULL,
	created_at integer NOT NULL,
	started_at integer,
	finished_at integer,
	attempt integer NOT NULL DEFAULT 0,
	failures integer NOT NULL DEFAULT 0,
	stalls integer NOT NULL DEFAULT 0,
	node text, -- left null, since there is only one
	ran_on text,
	wish text,
	gate text,
	lock_key text,
	idem_key text,
	schedule text,
	submitter text,
	error text,
	spec text NOT NULL
) STRICT;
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


CREATE TABLE attempt (
	job_id integer NOT NULL,
	number integer NOT NULL,
	host text NOT NULL,
	outcome text NOT NULL,
	started_at integer NOT NULL,
	finished_at integer NOT NULL,
	duration_ms integer NOT NULL,
	exit_code integer,
	signal integer,
	http_status integer,
	error text,
	result text,
	stdout_bytes integer NOT NULL,
	stderr_bytes integer NOT NULL,
	stdout blob,
	stderr blob
) STRICT;
CREATE UNIQUE INDEX attempt_key ON attempt (job_id, number);

CREATE TABLE step (
	job_id integer NOT NULL,
	is_gate integer NOT NULL,
	name text NOT NULL,
	attempt integer NOT NULL,
	position integer NOT NULL,
	finished_at integer NOT NULL,
	truncated integer NOT NULL,
	output blob NOT NULL,
	PRIMARY KEY (job_id, is_gate, name)
) STRICT;

CREATE TABLE lock (
	lock_key text PRIMARY KEY,
	job_id integer NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE dependency (
	parent integer NOT NULL,
	child integer NOT NULL,
	PRIMARY KEY (parent, child)
) STRICT, WITHOUT ROWID;
CREATE INDEX dependency_child ON dependency (child);

CREATE TABLE recheck (
	id integer PRIMARY KEY,
	job_id integer,
	lock_key text
) STRICT;

CREATE TABLE tally (
	queue text NOT NULL,
	host text NOT NULL,
	need text NOT NULL,
	state text NOT NULL,
	n integer NOT NULL,
	PRIMARY KEY (queue, host, need, state)
) STRICT, WITHOUT ROWID;

CREATE TABLE queue (
	name text PRIMARY KEY,
	paused integer NOT NULL DEFAULT 0,
	max_running integer,
	rate text
) STRICT, WITHOUT ROWID;

CREATE TABLE queue_start (
	queue text NOT NULL,
	at integer NOT NULL,
	n integer NOT NULL
) STRICT;
CREATE INDEX queue_start_at ON queue_start (queue, at);

CREATE TABLE schedule (
	name text PRIMARY KEY,
	expr text NOT NULL,
	tz text NOT NULL,
	overlap text NOT NULL,
	catch_up text NOT NULL,
	expect_success integer NOT NULL,
	job text NOT NULL,
	task_defaults text NOT NULL,
	home text,
	source text,
	boot_node text,
	boot_host text,
	boot_id text,
	set_by text NOT NULL,
	set_at integer NOT NULL,
	paused integer NOT NULL DEFAULT 0,
	next_at integer NOT NULL DEFAULT 0,
	skips integer NOT NULL DEFAULT 0,
	watched_from integer NOT NULL DEFAULT 0,
	alarm_at integer NOT NULL DEFAULT 0,
	alarmed_for integer NOT NULL DEFAULT 0,
	due_at integer
) STRICT;

CREATE TABLE run (
	id integer PRIMARY KEY,
	schedule text NOT NULL,
	cause text NOT NULL,
	tick integer NOT NULL,
	recorded_at integer NOT NULL,
	job_id integer,
	skipped integer NOT NULL,
	last_tick integer,
	reason text,
	state text,
	finished_at integer,
	outcome text,
	exit_code integer,
	signal integer,
	http_status integer,
	duration_ms integer,
	CHECK ((job_id IS NULL) = (skipped > 0))
) STRICT;
CREATE INDEX schedule_due ON schedule (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX schedule_source ON schedule (source) WHERE source IS NOT NULL;
CREATE INDEX schedule_boot ON schedule (boot_node) WHERE boot_node IS NOT NULL;
CREATE UNIQUE INDEX run_tick ON run (schedule, tick) WHERE cause = 'tick';
CREATE INDEX run_order ON run (schedule, id);
CREATE INDEX run_made ON run (schedule, job_id) WHERE job_id IS NOT NULL;
CREATE INDEX run_success ON run (schedule, finished_at) WHERE state = 'completed';
CREATE INDEX run_age ON run (recorded_at);
