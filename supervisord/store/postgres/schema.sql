-- The migrations for PostgreSQL that are not yet released, and the statements that migrate.c runs.
-- The released migrations are in released.sql.

-- Hosts of earlier releases go on writing during and after a migration, so it may only add.  One
-- that they cannot work with must raise meta.version to its own number, which locks them out.
-- name: migration_2
-- If a publication has a table, a change to it is refused unless the row can be identified.
ALTER TABLE meta REPLICA IDENTITY FULL;
ALTER TABLE tally REPLICA IDENTITY FULL;
ALTER TABLE queue_start REPLICA IDENTITY FULL;

{{declaration_tables}}

-- Whoever reads the view jobs calls it, even where EXECUTE is not granted by default.
GRANT EXECUTE ON FUNCTION spec_json TO PUBLIC;

-- As it was, except that a job that has been claimed ahead is still waiting.
CREATE OR REPLACE VIEW jobs AS
SELECT job.id, name, queue, {{shown_state}} COLLATE "C" AS state, priority, nullif(job.host, '') AS host,
	spec_json(spec) -> 'params' AS params, coalesce(spec_json(spec) -> 'tags', '[]') AS tags,
	lock_key AS lock, idem_key AS idempotency_key, schedule, submitter AS "user",
	failures + (state = 'completed')::integer AS attempts_made, stalls,
	a.exit_code, job.error, spec_json(a.result) AS result,
	to_timestamp(created_at / 1000.0) AS created_at, to_timestamp(run_at / 1000.0) AS run_at,
	to_timestamp(job.started_at / 1000.0) AS started_at,
	to_timestamp(job.finished_at / 1000.0) AS finished_at
FROM job LEFT JOIN attempt a ON a.job_id = job.id AND a.number = job.attempt;

{{alert_tables}}
{{format_2_tables}}
{{history_table}}
{{token_tables}}
{{workflow_tables}}
{{shell_permit_table}}

UPDATE meta SET version = 1 WHERE version < 1;

-- One row.  It is not part of meta, because adding a column there would lock out running hosts.
CREATE TABLE schema_state (
	-- The number of the last migration that was applied.
	format integer PRIMARY KEY,
	-- The SHA-256 of the routines' text, and the version of Drover that installed them.
	routines_digest text NOT NULL,
	routines_version text NOT NULL
);
INSERT INTO schema_state VALUES (2, '', '');

-- The functions, which are installed anew whenever their text has changed.  Replacing a function
-- keeps its grants and waits for no transaction.  Its arguments and result cannot change, not even
-- in name: earlier releases call admit(), lock_id() and spec_json(), and an application may be in
-- the middle of the previous submit().  Anyone may execute a new function until that is revoked.
-- name: routines
{{admit_routines}}
{{check_routines}}
{{debounce_routines}}
{{submit_routines}}
{{workflow_routines}}

-- name: schema_has_table
SELECT count(*) FROM pg_catalog.pg_tables WHERE schemaname = 'drover' AND tablename = $1

-- name: schema_oldest_format
SELECT version FROM drover.meta

-- name: schema_state
SELECT format, routines_digest, routines_version FROM drover.schema_state

-- name: schema_state_set
UPDATE drover.schema_state SET format = $1, routines_digest = $2, routines_version = $3

-- Waits until no other connection is migrating.  From then on, a wait for a lock ends well before
-- deadlock_timeout, so that it is the migration that gives way.
-- name: migration_begin
BEGIN ISOLATION LEVEL READ COMMITTED;
SET LOCAL search_path = drover;
SET LOCAL synchronous_commit = on;
SET LOCAL statement_timeout = 0;
SET LOCAL idle_in_transaction_session_timeout = '10s';
SET LOCAL lock_timeout = 0;
SELECT pg_advisory_xact_lock(hashtextextended('drover migration', 0));
SET LOCAL lock_timeout = '200ms';
SAVEPOINT migration;
-- An administrator may have made the schema for a role that could not.
DO $$ BEGIN
	IF NOT EXISTS (SELECT FROM pg_catalog.pg_namespace WHERE nspname = 'drover') THEN
		CREATE SCHEMA drover;
	END IF;
EXCEPTION WHEN insufficient_privilege THEN
	RAISE insufficient_privilege USING MESSAGE = SQLERRM || '; have an administrator run this '
		|| 'there: CREATE SCHEMA drover AUTHORIZATION ' || quote_ident(current_user);
END $$

-- Releases the tables but keeps the advisory lock, so that nobody tries again for a second.
-- name: migration_back_off
ROLLBACK TO migration;
SELECT pg_sleep(1)
