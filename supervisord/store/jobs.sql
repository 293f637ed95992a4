-- Jobs, their locks and their dependencies.  A partial index is used only by a query that repeats
-- its predicate, so the predicates have names.
--
-- Three columns have other names in struct job: wish is requested_outcome, awaits is
-- waits_for_parents, and pinned is run_at_is_fixed.

-- name: queued
(state = 'waiting' OR state = 'blocked' OR state = 'delayed')

-- name: unfinished
finished_at IS NULL

-- For a job that is queued: it has started, and now sleeps, awaits an event or joins its children.
-- name: suspended
(gate IS NOT NULL AND state <> 'waiting')

-- A job that was claimed ahead and is not yet known to have begun.  Users see it as waiting.
-- name: is_ahead
(job.state = 'running' AND job.started_at IS NULL)

-- name: shown_state
CASE WHEN {{is_ahead}} THEN 'waiting' ELSE CAST(job.state AS text) END

-- name: key_is_live
idem_key IS NOT NULL AND state <> 'dead' AND state <> 'cancelled'

-- name: job_columns_before_spec
job.id, job.name, job.queue, job.host, job.need, job.priority, job.lock_key, job.idem_key,
job.schedule, job.created_at, job.attempt, job.ran_on, job.parent_id, job.state, job.wish, job.awaits,
job.pinned, job.turn, job.run_at, job.finished_at, job.started_at, job.failures, job.stalls,
job.gate, job.error

-- A spec can take megabytes.  A large one is read as '', and job.c then asks for job_options.
-- name: job_columns
{{job_columns_before_spec}}, {{small_spec}}

-- name: small_spec
CASE WHEN {{bytes}}(job.spec) <= 4096 THEN job.spec ELSE '' END

-- name: job_columns_whole
{{job_columns_before_spec}}, job.spec

-- name: job_spec
SELECT spec FROM job WHERE id = $1

-- name: job_options
SELECT {{spec_options}} FROM job WHERE id = $1

-- A spec can take megabytes, and most changes of state do not need it.  A change to dead does, for
-- --on-failure.
-- name: job_columns_no_spec
{{job_columns_before_spec}}, NULL

-- name: store_id
SELECT id FROM meta

-- name: job_highest
SELECT max(id) FROM job

-- name: unfinished_count
SELECT CAST(sum(n) AS bigint) FROM tally WHERE state NOT IN ('completed', 'dead', 'cancelled')

-- name: jobs_last_attempts
SELECT id, attempt FROM job WHERE id >= $1 AND id < $2

-- name: jobs_page_end
SELECT max(id) FROM (SELECT id FROM job WHERE id > $1 ORDER BY id LIMIT $2) AS page

-- name: jobs_rehost
UPDATE job SET host = $2 WHERE id IN (
	SELECT id FROM job
	WHERE id > $3 AND id <= $4 AND host = $1 AND state <> 'running' AND state <> 'completed'
	{{skip_locked}})
RETURNING queue, need, state

-- name: job_read
SELECT {{job_columns}} FROM job WHERE id = $1

-- name: job_read_for_update
SELECT {{job_columns}} FROM job WHERE id = $1 {{skip_locked}}

-- name: jobs_read_for_update
SELECT {{job_columns}} FROM job WHERE id {{in_ids}} ORDER BY id {{skip_locked}}

-- name: jobs_read_for_update_no_spec
SELECT {{job_columns_no_spec}} FROM job WHERE id {{in_ids}} ORDER BY id {{skip_locked}}

-- name: jobs_lock
SELECT id FROM job WHERE id {{in_ids}} {{skip_locked}}

-- name: jobs_present
SELECT id FROM job WHERE id {{in_ids}} ORDER BY id

-- name: jobs_due
SELECT {{job_columns_no_spec}} FROM job WHERE state = 'delayed' AND run_at <= $1
ORDER BY run_at LIMIT $2 {{skip_locked}}

-- name: next_due
SELECT run_at FROM job WHERE state = 'delayed' ORDER BY run_at LIMIT 1

-- name: delays_shift
UPDATE job SET run_at = run_at + $1
WHERE id IN (SELECT id FROM job WHERE state = 'delayed' AND pinned = 0 {{skip_locked}})

-- name: jobs_of_node
SELECT {{job_columns}} FROM job WHERE state = 'running' AND {{node_is_1}}

-- name: jobs_unclaim
UPDATE job SET attempt = 0, node = NULL, ran_on = NULL WHERE id {{in_ids}}

-- name: requested_outcomes
SELECT id, attempt, wish FROM job WHERE wish IS NOT NULL AND {{node_is_1}}

-- name: key_holder
SELECT {{job_columns}} FROM job WHERE idem_key = $1 AND {{key_is_live}}

-- This is a subquery and not a join, which PostgreSQL may plan badly while the tables are small.
-- name: lock_owner_id
(SELECT job_id FROM lock WHERE lock.lock_key = $1)

-- The job that holds the lock if there is one, and otherwise any unfinished job that wants it.
-- name: lock_user
SELECT coalesce(
	(SELECT id FROM job WHERE id = {{lock_owner_id}} AND {{unfinished}}),
	(SELECT id FROM job WHERE lock_key = $1 AND {{unfinished}} LIMIT 1))

-- name: lock_owner
SELECT {{job_columns_no_spec}} FROM job WHERE id = {{lock_owner_id}}

-- name: first_in_lock_line
{{unfinished}} AND state = 'blocked' AND awaits = 0 ORDER BY priority, turn LIMIT 1

-- name: jobs_shown_states
SELECT id, {{shown_state}} FROM job WHERE id {{in_ids}} ORDER BY id

-- name: jobs_states
SELECT id, state FROM job WHERE id {{in_ids}} ORDER BY id

-- name: first_failed
SELECT id, state FROM job WHERE id {{in_ids}} AND (state = 'dead' OR state = 'cancelled')
ORDER BY id LIMIT 1

-- name: parents_hold
SELECT id FROM job WHERE id {{in_ids}} AND {{unfinished}} {{share_skip_locked}}

-- name: dependents_subscribed
SELECT id FROM job WHERE id {{in_ids}} AND (SELECT 1 FROM dependency WHERE child = job.id LIMIT 1) = 1
ORDER BY id

-- name: dependencies_add
INSERT INTO dependency (parent, child, always) SELECT id, $2, $3 FROM job WHERE id {{in_ids}}
ON CONFLICT DO NOTHING

-- name: dependencies_forget
DELETE FROM dependency WHERE child {{in_ids}}

-- The rows of a parent that did not complete are kept, so that its dependents can tell even after
-- the parent is deleted.
-- name: dependents_forget
DELETE FROM dependency WHERE parent {{in_ids}}
	AND (always = 1 OR (SELECT state FROM job WHERE id = dependency.parent) = 'completed')

-- name: dependents_fail
UPDATE dependency SET failed = 1 WHERE parent {{in_ids}}

-- Those of the jobs for which one parent is seen to be unfinished, and none to have failed.
-- name: dependents_still_blocked
SELECT value FROM {{each_id}}
WHERE (SELECT 1 FROM dependency WHERE child = value AND failed = 1 LIMIT 1) IS NULL
	AND (SELECT {{unfinished}} FROM job
		WHERE id = (SELECT parent FROM dependency WHERE child = value ORDER BY child LIMIT 1))

-- Up to $2 pairs of a job and a parent that dooms it, with that parent's state.  They begin with
-- those of the given jobs whose parent has failed, and go on down from there.
-- name: dependents_to_cancel
WITH RECURSIVE to_cancel (child, parent) AS (
	SELECT child, parent FROM dependency WHERE child {{in_ids}} AND failed = 1 AND always = 0
	UNION {{dependents_further_down}})
SELECT child, parent, (SELECT state FROM job WHERE id = parent) FROM to_cancel LIMIT $2

-- name: parent_lost
SELECT parent FROM dependency
WHERE child = $1 AND NOT EXISTS (SELECT 1 FROM job WHERE id = parent) LIMIT 1

-- name: recheck_add
INSERT INTO recheck (job_id, lock_key) VALUES ($1, $2)

-- name: rechecks_read_for_update
SELECT id, job_id, lock_key FROM recheck ORDER BY id LIMIT $1 {{skip_locked}}

-- name: rechecks_done
DELETE FROM recheck WHERE id {{in_ids}}

-- name: attempts_delete
DELETE FROM attempt WHERE job_id {{in_ids}}

-- name: jobs_delete
DELETE FROM job WHERE id {{in_ids}}

-- name: jobs_oldest
SELECT id, created_at, finished_at FROM job WHERE id > $1 ORDER BY id LIMIT $2

-- A job that SQL submitted has no rows in dependency until its first recheck.
-- name: dependents_unrecorded
SELECT 1 FROM recheck
WHERE (SELECT awaits FROM job WHERE job.id = job_id) = 1
	AND NOT EXISTS (SELECT 1 FROM dependency WHERE child = job_id)
LIMIT 1
