-- PostgreSQL's form of the statements that differ between the databases, and the statements that
-- only a shared store needs.
--
-- Advisory locks last for a transaction, so that they work through a pooler.  Their key is a hash
-- of a kind and a name: see drover.lock_id().

-- name: in_ids
= ANY ($1)

-- name: skip_locked
FOR NO KEY UPDATE SKIP LOCKED

-- name: share_skip_locked
FOR SHARE SKIP LOCKED

-- name: node_is_1
node = $1

-- name: has_tag_6
(strpos(job.spec, '"tags"') > 0 AND spec_json(job.spec) -> 'tags' ? $6)

-- name: bytes
octet_length

-- name: try_lock
SELECT pg_try_advisory_xact_lock(lock_id($1, $2))

-- name: take_lock
SELECT 1 FROM pg_advisory_xact_lock(lock_id($1, $2))

-- Every batch shares this lock, so no claim that began before a pause can commit after it.
-- name: queues_lock
SELECT 1 FROM pg_advisory_xact_lock(lock_id('queues', ''))

-- name: begin
BEGIN ISOLATION LEVEL READ COMMITTED

-- name: begin_snapshot
BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY

-- For a transaction that reads or writes whole tables, at the pace of a client.
-- name: prolong
SELECT set_config(name, value, true) FROM (VALUES ('application_name', $1),
	('statement_timeout', '0'), ('lock_timeout', '5s'), ('tcp_user_timeout', '2min'),
	('idle_in_transaction_session_timeout', '2min'), ('enable_seqscan', 'on'),
	('enable_sort', 'on'), ('synchronize_seqscans', 'off')) AS setting (name, value)

-- name: commit
COMMIT

-- name: clock_read
SELECT (date_part('epoch', clock_timestamp()) * 1000)::bigint AS now

-- The lock makes a writer wait for a transaction that a lost connection left behind.
-- name: begin_writing
{{clock_read}}, pg_advisory_xact_lock(lock_id('node', $1))

-- name: begin_claiming
SELECT pg_advisory_xact_lock(lock_id('node', $1)),
	pg_advisory_xact_lock_shared(lock_id('queues', ''))

-- This is a separate statement, so that it sees what was committed while begin_claiming waited.
-- name: begun_claiming
{{clock_read}}, NOT EXISTS (SELECT FROM queue)

-- name: probe
SELECT 1

-- name: ids_retire
SELECT 1

-- name: turn_next
SELECT nextval('job_id')

-- Arrays are unnested in the select list: in FROM, each would first be copied into a table.
-- name: jobs_add
WITH added AS (
	INSERT INTO job (id, turn, name, queue, host, need, state, awaits, priority, run_at, pinned,
		lock_key, idem_key, schedule, submitter, spec, created_at)
	SELECT id, * FROM (
		SELECT nextval('job_id') AS id, unnest($1), unnest($2), unnest($3), unnest($4),
			unnest($5), unnest($6), unnest($7), unnest($8), unnest($9), unnest($10),
			unnest($11), unnest($12), unnest($13), unnest($14), unnest($15)) e
	RETURNING id
)
SELECT row_number() OVER (), id FROM added

-- name: jobs_admit
SELECT a.verdict, a.id, a.state, a.n FROM
unnest($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20)
	WITH ORDINALITY
	AS e(name, queue, host, need, state, awaits, priority, run_at, pinned, lock_key, idem_key,
		schedule, submitter, spec, created_at, after, max_waiting, max_pending, sole, dry_run, i),
	LATERAL admit(e.name, queue, host, need, e.state, priority, run_at, pinned, lock_key,
		idem_key, schedule, submitter, spec, created_at, after::jsonb, max_waiting,
		max_pending, sole = 1, dry_run = 1) a
ORDER BY i

-- With = in place of BETWEEN, a plan made while the table was tiny may walk the whole index of ids.
-- name: jobs_write
UPDATE job SET state = w.state, wish = w.wish, awaits = w.awaits, pinned = w.pinned, turn = w.turn,
	run_at = w.run_at, finished_at = w.finished_at, started_at = w.started_at,
	failures = w.failures, stalls = w.stalls, gate = w.gate, error = w.error
FROM (SELECT unnest($1), unnest($2), unnest($3), unnest($4), unnest($5), unnest($6), unnest($7),
		unnest($8), unnest($9), unnest($10), unnest($11), unnest($12), unnest($13),
		unnest($14), unnest($15), unnest($16), generate_subscripts($1, 1))
	AS w(id, attempt, old_state, old_wish, state, wish, awaits, pinned, turn, run_at,
		finished_at, started_at, failures, stalls, gate, error, i)
WHERE job.id BETWEEN w.id AND w.id AND job.attempt = w.attempt AND job.state = w.old_state
	AND job.wish IS NOT DISTINCT FROM w.old_wish
RETURNING w.i, 1

-- name: jobs_start
UPDATE job SET state = 'running', attempt = attempt + 1, node = w.node, ran_on = w.host,
	started_at = w.now
FROM (SELECT unnest($1), unnest($2), unnest($3), unnest($4), unnest($5))
	AS w(first, last, node, host, now)
WHERE job.id BETWEEN w.first AND w.last

-- The state is compared in a way that keeps the planner off the index job_running, in which the
-- entries of old row versions pile up.
-- name: jobs_complete
UPDATE job SET state = 'completed', finished_at = w.finished_at, error = NULL
FROM (SELECT unnest($1), unnest($2), unnest($3), unnest($4), generate_subscripts($1, 1))
	AS w(first, last, attempt, finished_at, i)
WHERE job.id BETWEEN w.first AND w.last AND job.attempt = w.attempt
	AND job.state IS NOT DISTINCT FROM 'running' AND job.wish IS NULL
RETURNING w.i, 1

-- name: dependents_recheck
INSERT INTO recheck (job_id) SELECT child FROM dependency WHERE parent {{in_ids}}

-- name: attempts_add
INSERT INTO attempt (job_id, number, host, outcome, started_at, finished_at, duration_ms,
	exit_code, signal, http_status, error, result, stdout_bytes, stderr_bytes, stdout, stderr,
	cpu_ms, peak_memory)
SELECT unnest($1), unnest($2), unnest($3), unnest($4), unnest($5), unnest($6), unnest($7),
	unnest($8), unnest($9), unnest($10), unnest($11), unnest($12), unnest($13), unnest($14),
	unnest($15), unnest($16), unnest($17), unnest($18)

-- name: tally_add
INSERT INTO tally (queue, host, need, state, n) SELECT * FROM unnest($1, $2, $3, $4, $5)

-- Transactions add rows to the tally and never update one, so that hosts do not wait for each
-- other.  This sums those rows up once there are enough of them.
-- name: tally_fold
WITH gone AS (
	DELETE FROM tally
	WHERE (SELECT pg_try_advisory_xact_lock(lock_id('tally', '')))
		AND (SELECT count(*) > 20 + count(DISTINCT (queue, host, need, state)) FROM tally)
	RETURNING *
)
INSERT INTO tally (queue, host, need, state, n)
SELECT queue, host, need, state, sum(n) FROM gone GROUP BY 1, 2, 3, 4 HAVING sum(n) <> 0

-- Every host sees a step of the clock.  Only the one that changes this row corrects for it.
-- name: clock_step_claim
UPDATE meta SET stepped_at = $1, stepped_by = $2
WHERE abs(stepped_at - $1) > 60000 OR abs(stepped_by - $2) > 5000

-- A shorter lease does not cut short the deadlines that workers already have.
-- name: heartbeat
INSERT INTO node (id, host, pid, version, lease_ms, heartbeat_at, expires_at, workers)
VALUES ($1, $2, $3, $4, $5, $6, $6 + $5, $7)
ON CONFLICT (id) DO UPDATE
SET host = $2, pid = $3, version = $4, lease_ms = $5, heartbeat_at = $6,
	expires_at = $6 + greatest($5, node.expires_at - greatest(node.heartbeat_at, $6)), workers = $7

-- A heartbeat from the future was written before the clock went back.  Its lease runs from now.
-- name: leases_rewind
UPDATE node SET heartbeat_at = clock.now, expires_at = clock.now + expires_at - heartbeat_at
FROM ({{clock_read}}) clock
WHERE id IN (SELECT id FROM node WHERE heartbeat_at > clock.now FOR UPDATE SKIP LOCKED)

-- name: nodes
SELECT id AS node, host, pid, version, heartbeat_at, expires_at, workers FROM node
WHERE id <> $1 ORDER BY host, id

-- name: nodes_alive
SELECT count(*) FROM node WHERE id <> $1 AND expires_at > $2 AND pid <> 0

-- The lease and the jobs are read in one snapshot: a heartbeat that it misses came too late for
-- the node to count on.  $3 is how long the clock has run without a step.
-- name: jobs_abandoned
SELECT {{job_columns}} FROM job
WHERE state = 'running'
	AND (SELECT count(*) > 0 FROM node WHERE id <> $1 AND expires_at < $2)
	AND node IN (SELECT id FROM node WHERE id <> $1 AND expires_at < $2 AND lease_ms < $3)
LIMIT $4 {{skip_locked}}

-- name: nodes_forget
DELETE FROM node WHERE id IN (
	SELECT id FROM node WHERE expires_at < $1
		AND NOT EXISTS (SELECT FROM job WHERE state = 'running' AND job.node = node.id)
	FOR UPDATE SKIP LOCKED)

-- Numbers a commit, unless it wrote nothing.  The key of THREAD_RESULTS is the node with "+" added.
-- name: batch_add
INSERT INTO batch SELECT $1, $2 WHERE pg_current_xact_id_if_assigned() IS NOT NULL

-- name: batch_last
SELECT number FROM batch WHERE node = $1 ORDER BY number DESC LIMIT 1

-- name: batches_forget
DELETE FROM batch WHERE node = $1 AND number >= $2 AND number < $3

-- name: batches_orphaned
DELETE FROM batch WHERE rtrim(node, '+') NOT IN (SELECT id FROM node UNION ALL SELECT $1)

-- name: notify
SELECT 1 FROM pg_notify('drover', $1)

-- The rows come all at once, so a claim learns the size of a large spec and then reads it singly.
-- name: claim_columns
{{job_columns}}, octet_length(job.spec)

-- name: spec_options
CAST(spec_json(spec) - '{params,stdin,body,argv,shell,env,headers}'::text[] AS text)

-- An application's transaction holds a key share of each job that its new jobs are to run after.
-- name: jobs_read_for_delete
SELECT {{job_columns_no_spec}} FROM job WHERE id {{in_ids}} ORDER BY id FOR UPDATE SKIP LOCKED

-- name: last_id
SELECT CASE WHEN is_called THEN last_value ELSE 0 END FROM job_id

-- name: ids_advance
SELECT setval('job_id', greatest($1, nextval('job_id')))

-- name: bigint
bigint
