-- SQLite's form of the statements that differ between the databases.  There is one writer and one
-- node, so nothing needs a lock.

-- name: in_ids
IN (SELECT value FROM json_each($1))

-- name: in_names
{{in_ids}}

-- Around a subquery whose rows are each to be looked up in an index.
-- name: in_rows
IN (

-- name: end_rows
)

-- name: cancelled_below
SELECT job_id FROM below CROSS JOIN cancelled_because WHERE cause = below.id

-- A table of the ids, with the column value.
-- name: each_id
json_each($1)

-- name: serial_key
integer PRIMARY KEY

-- name: skip_locked

-- name: share_skip_locked

-- name: node_is_1
$1 IS NOT NULL

-- name: has_tag_6
EXISTS (SELECT 1 FROM json_each(job.spec, '$.tags') WHERE value = $6)

-- This counts characters, which is close enough for limiting the size of a page.
-- name: bytes
length

-- name: try_lock
SELECT $1 IS NOT NULL AND $2 IS NOT NULL

-- name: take_lock
{{try_lock}}

-- Nothing changes during a transaction, so 0 tells the caller to use the time of its start.
-- name: clock_read
SELECT 0

-- name: others_named
SELECT 0

-- name: queues_lock
SELECT 1

-- Writes a page, to see whether that works.
-- name: probe
UPDATE meta SET rowid = 1 - rowid

-- name: last_id
SELECT max(last_id, coalesce((SELECT max(id) FROM job), 0)) FROM meta

-- name: ids_retire
UPDATE meta SET last_id = ({{last_id}})

-- name: turn_next
UPDATE meta SET last_id = ({{last_id}}) + 1 RETURNING last_id

-- name: jobs_add
INSERT OR FAIL INTO job (id, turn, name, queue, host, need, state, awaits, priority, run_at, pinned,
	lock_key, idem_key, schedule, submitter, spec, created_at, group_key)
SELECT c16, c16, c1, c2, c3, c4, c5, c6, c7, c8, c9, c10, c11, c12, c13, c14, c15, c17 FROM given

-- name: missing_parent
SELECT value FROM json_each($1) WHERE NOT EXISTS (SELECT 1 FROM job WHERE job.id = value)

-- Counts the jobs of a name and queue that would run no later than $3.  With $4 it also counts
-- those that have started.
-- name: jobs_under_limit
SELECT count(*) AS n, max(id) AS newest FROM (
	SELECT id FROM (
		SELECT id FROM job INDEXED BY job_queued
		WHERE name = $1 AND queue = $2 AND {{queued}}
			AND CASE WHEN {{suspended}} THEN $4 ELSE state <> 'delayed' OR run_at <= $3 END
		ORDER BY id DESC LIMIT $5)
	UNION ALL SELECT id FROM job WHERE $4 AND state = 'running' AND name = $1 AND queue = $2
	UNION ALL SELECT id FROM job WHERE $4 AND state = 'paused' AND name = $1 AND queue = $2)

-- name: jobs_write
UPDATE job SET state = $5, wish = $6, awaits = $7, pinned = $8, turn = $9, run_at = $10,
	finished_at = $11, started_at = $12, failures = $13, stalls = $14, gate = $15, error = $16
WHERE id = $1 AND attempt = $2 AND state = $3 AND wish IS $4

-- name: jobs_place
UPDATE job SET queue = $2, priority = $3 WHERE id = $1

-- OR FAIL avoids a statement journal.  That is safe, since any failure rolls the transaction back.
-- name: jobs_start
UPDATE OR FAIL job
SET state = 'running', attempt = attempt + 1, ran_on = $4, started_at = $5
WHERE id BETWEEN $1 AND $2

-- name: starts_store
UPDATE job SET started_at = coalesce(started_at, $2) WHERE id = $1 AND attempt = 1 AND state = 'running'

-- name: jobs_complete
UPDATE OR FAIL job NOT INDEXED SET state = 'completed', finished_at = $4, started_at = $5, error = NULL
WHERE id BETWEEN $1 AND $2 AND attempt = $3 AND state = 'running' AND wish IS NULL

-- This avoids IN, which would build a temporary table for each batch of results.
-- name: dependents_recheck
INSERT INTO recheck (job_id) SELECT child FROM json_each($1)
CROSS JOIN dependency WHERE dependency.parent = value AND EXISTS (SELECT 1 FROM dependency)

-- name: attempts_add
INSERT OR FAIL INTO attempt (job_id, number, host, outcome, started_at, finished_at, duration_ms,
	exit_code, signal, http_status, error, result, stdout_bytes, stderr_bytes, stdout, stderr,
	cpu_ms, peak_memory, run_as)
SELECT * FROM given

-- name: first_copies
SELECT job_id FROM {{each_id}} CROSS JOIN child WHERE job_id IN ({{copies_of_digest}})

-- name: children_write
INSERT INTO child (job_id, set_id, digest, attempt, request) VALUES ($1, $2, $3, $4, $5)
ON CONFLICT (job_id) DO UPDATE SET attempt = excluded.attempt, request = excluded.request

-- name: progress_write
INSERT INTO {{progress_columns}}
SELECT id, attempt, $3, $4, $5, $6, $7 FROM job WHERE id = $1 AND attempt = $2
{{progress_merge}}

-- name: tally_add
INSERT INTO tally (queue, host, need, state, n) VALUES ($1, $2, $3, $4, $5)
ON CONFLICT DO UPDATE SET n = n + excluded.n

-- name: tally_fold
DELETE FROM tally WHERE n = 0

-- name: begin_writing
BEGIN IMMEDIATE

-- name: begin_reading
BEGIN

-- name: commit
COMMIT

-- name: schema_version
PRAGMA user_version

-- name: schema_size
SELECT count(*) FROM sqlite_schema

-- The rows come one at a time, so a claim stops reading when it has had enough bytes.
-- name: claim_columns
{{job_columns_whole}}, 0

-- name: lanes_peek
SELECT $7, priority, turn {{lane_head}}

-- name: lanes_claim
SELECT $7, {{claim_columns}}, 0 {{lane_head}}

-- name: queues_try
SELECT $1

-- name: queues_usage
SELECT $1, (SELECT coalesce(sum(n), 0) FROM tally WHERE queue = $1 AND state = 'running'),
	{{starts_columns}}
FROM queue_start WHERE queue = $1 AND at > $2

-- name: locks_try
SELECT $1

-- name: locks_contenders
SELECT 1, {{job_columns_no_spec}} FROM job WHERE id = {{lock_owner_id}}
UNION ALL SELECT * FROM (
	SELECT 0, {{job_columns_no_spec}} FROM job WHERE lock_key = $1 AND {{first_in_lock_line}})

-- name: locks_give
INSERT INTO lock (lock_key, job_id) VALUES ($1, $2)
ON CONFLICT (lock_key) DO UPDATE SET job_id = excluded.job_id

-- name: locks_free
DELETE FROM lock WHERE lock_key = $1

-- name: dependents_further_down
SELECT d.child, d.parent FROM to_cancel CROSS JOIN dependency AS d
WHERE d.parent = to_cancel.child AND d.always = 0

-- name: new_sums
(SELECT $1 AS name, $2 AS writer, $3 AS attempts, $4 AS succeeded, $5 AS failed, $6 AS total_ms,
	$7 AS max_ms, $8 AS at)

-- name: spec_options
CASE WHEN json_valid(spec) THEN json_remove(spec, '$.params', '$.stdin', '$.body', '$.argv',
	'$.shell', '$.env', '$.headers') END

-- name: jobs_read_for_delete
{{jobs_read_for_update_no_spec}}

-- name: ids_advance
UPDATE meta SET last_id = $1

-- name: bigint
integer
