-- Steps and waits, children, progress, and the work that is left for a later transaction.

-- name: workflow_tables
-- The job that submitted this one with --child, and how many ancestors it has.
ALTER TABLE job ADD COLUMN parent_id {{bigint}};
ALTER TABLE job ADD COLUMN depth integer;
CREATE INDEX job_parent ON job (parent_id, id) WHERE parent_id IS NOT NULL;
CREATE INDEX job_suspended ON job (id) WHERE gate IS NOT NULL;
CREATE INDEX step_position ON step (job_id, position);

-- always: the dependent runs however the parent ends.  failed: it has ended without completing.
ALTER TABLE dependency ADD COLUMN always integer NOT NULL DEFAULT 0;
ALTER TABLE dependency ADD COLUMN failed integer NOT NULL DEFAULT 0;
CREATE INDEX dependency_failed ON dependency (child) WHERE failed = 1;

-- jobs/children.h explains this table and the next.  A set's id is that of its first child.
CREATE TABLE child_set (
	id {{bigint}} PRIMARY KEY,
	parent {{bigint}} NOT NULL,
	name {{key_text}} NOT NULL,
	-- How many steps the parent had recorded when it began the set, and the step it was in.
	position {{bigint}} NOT NULL,
	step text,
	finished {{bigint}} NOT NULL DEFAULT 0,
	-- The number of children, once the parent has asked to join them.
	expected {{bigint}},
	joined integer NOT NULL DEFAULT 0
);
CREATE UNIQUE INDEX child_set_name ON child_set (parent, name);
CREATE INDEX child_set_awaited ON child_set (parent) WHERE {{being_joined}};

CREATE TABLE child (
	job_id {{bigint}} PRIMARY KEY,
	set_id {{bigint}} NOT NULL,
	-- A hash of the submit, and the parent's attempt and request that last made it.
	digest {{bigint}} NOT NULL,
	attempt integer NOT NULL,
	request {{bigint}},
	-- How it ended, which outlives the job.  The state is null until the child is counted.
	state text,
	name text,
	exit_code {{bigint}},
	error text,
	result text
);
CREATE INDEX child_order ON child (set_id, job_id);
CREATE INDEX child_digest ON child (set_id, digest, attempt DESC, job_id);
CREATE INDEX child_request ON child (request) WHERE request IS NOT NULL;

-- See followup.h.
CREATE TABLE followup (
	id {{serial_key}},
	job_id {{bigint}} NOT NULL,
	attempt integer NOT NULL,
	action integer NOT NULL,
	due_at {{bigint}} NOT NULL
);
CREATE INDEX followup_due ON followup (due_at, id);
CREATE INDEX followup_job ON followup (job_id);

-- The jobs without whose failure or cancel this one would not have been cancelled.
CREATE TABLE cancelled_because (
	job_id {{bigint}} NOT NULL,
	cause {{bigint}} NOT NULL,
	PRIMARY KEY (job_id, cause)
);
CREATE INDEX cancelled_because_cause ON cancelled_because (cause);

-- What a job last said of itself.  The step is that of the attempt.
CREATE TABLE job_progress (
	job_id {{bigint}} PRIMARY KEY,
	attempt integer NOT NULL,
	done {{bigint}},
	total {{bigint}},
	message text,
	step text,
	warning text
);

-- The column is_gate holds an enum step_kind.
-- name: step_read
SELECT output, truncated, attempt FROM step WHERE job_id = $1 AND is_gate = $2 AND name = $3

-- name: next_position
coalesce((SELECT position + 1 FROM step WHERE job_id = $1 ORDER BY position DESC LIMIT 1), 0)

-- An event has no place among the steps until the job has awaited it.
-- name: step_add
INSERT INTO step (job_id, is_gate, name, attempt, finished_at, truncated, output, position)
VALUES ($1, $2, $3, $4, $5, $6, $7,
	CASE WHEN $2 = {{STEP_EVENT_SENT}} THEN -1 ELSE {{next_position}} END)
ON CONFLICT DO NOTHING

-- name: event_receive
UPDATE step SET is_gate = {{STEP_EVENT_RECEIVED}}, attempt = $3, position = {{next_position}}
WHERE job_id = $1 AND is_gate = {{STEP_EVENT_SENT}} AND name = $2

-- name: step_position
SELECT min(position) FROM step WHERE job_id = $1 AND name = $2 AND position >= 0

-- name: step_under_way
SELECT 1 FROM job_progress WHERE job_id = $1 AND step = $2

-- name: steps_delete
DELETE FROM step WHERE job_id {{in_ids}}

-- name: steps_delete_from
DELETE FROM step WHERE job_id = $1 AND position >= $2

-- A sleep is recorded as it begins, with the time of its end.
-- name: sleeps_cut_short_delete
DELETE FROM step WHERE job_id {{in_ids}} AND is_gate = {{STEP_SLEEP}} AND finished_at > $2
	AND attempt = (SELECT attempt FROM job WHERE id = job_id)

-- name: job_set_need
UPDATE job SET need = $2 WHERE id = $1

-- name: being_joined
expected IS NOT NULL AND joined = 0

-- name: child_set_read
SELECT id, finished, expected, joined FROM child_set WHERE parent = $1 AND name = $2

-- name: child_set_lock
{{child_set_read}} {{skip_locked}}

-- name: child_set_add
INSERT INTO child_set (parent, name, id, step, position) VALUES ($1, $2, $3, $4, {{next_position}})

-- name: child_set_size
SELECT count(*) FROM child WHERE set_id = $1

-- name: child_set_expect
UPDATE child_set SET expected = $2, joined = $3 WHERE id = $1

-- name: child_set_count
UPDATE child_set SET finished = finished + $2 WHERE id = $1

-- name: child_sets_lock
SELECT id, finished, expected, joined, parent FROM child_set
WHERE id {{in_rows}} SELECT set_id FROM child WHERE job_id {{in_ids}} {{end_rows}} {{skip_locked}}

-- name: children_to_count
SELECT job_id, set_id, child.state IS NOT NULL,
	(SELECT finished_at IS NOT NULL FROM job WHERE id = job_id)
FROM child WHERE job_id {{in_ids}}

-- name: children_copy_endings
UPDATE child SET (state, name, error, exit_code, result) = (
	SELECT CAST(job.state AS text), job.name, job.error, ended.exit_code, ended.result
	FROM job LEFT JOIN attempt AS ended ON ended.job_id = job.id AND ended.number = job.attempt
	WHERE job.id = child.job_id)
WHERE job_id {{in_ids}}

-- name: children_clear_endings
UPDATE child SET state = NULL, error = NULL, exit_code = NULL, result = NULL
WHERE job_id {{in_ids}}

-- name: children_page
SELECT job_id, name, state, exit_code, error, result FROM child
WHERE job_id {{in_ids}} ORDER BY job_id

-- name: children_sizes
SELECT job_id, {{bytes}}(name) + coalesce({{bytes}}(error), 0) + coalesce({{bytes}}(result), 0)
FROM child WHERE set_id = $1 AND job_id > $2 ORDER BY job_id LIMIT $3

-- name: child_unfinished
SELECT job_id FROM child WHERE set_id = $1 AND state IS NULL ORDER BY job_id LIMIT 1

-- name: child_in_set
SELECT 1 FROM child WHERE job_id = $1 AND set_id = $2

-- name: child_state
coalesce((SELECT {{shown_state}} FROM job WHERE id = child.job_id), child.state)

-- The sum keeps the planners off the indexes that begin with the set.
-- name: children_by_request
SELECT request, job_id, {{child_state}} FROM child
WHERE request {{in_ids}} AND request IS NOT NULL AND set_id + 0 = $2 AND attempt = $3

-- name: children_by_digest
SELECT digest, job_id, {{child_state}} FROM child
WHERE job_id {{in_rows}} {{first_copies}} {{end_rows}} ORDER BY job_id

-- Each attempt repeats the first copies of a submit, so this order is that of their ids.
-- name: copies_of_digest
SELECT job_id FROM child AS copy WHERE set_id = $2 AND digest = value AND attempt < $3
ORDER BY attempt DESC, job_id LIMIT $4

-- name: job_depth
SELECT coalesce(depth, 0) FROM job WHERE id = $1

-- name: jobs_set_parent
UPDATE job SET parent_id = $2, depth = $3 WHERE id {{in_ids}}

-- name: children_unfinished
SELECT id FROM job WHERE parent_id {{in_ids}} AND parent_id IS NOT NULL AND {{unfinished}}

-- name: children_cancels_forget
DELETE FROM followup WHERE id {{in_rows}}
	SELECT id FROM followup WHERE action = {{FOLLOWUP_CANCEL}} AND job_id {{in_rows}} {{children_unfinished}} {{end_rows}}
	{{skip_locked}} {{end_rows}}

-- name: children_delete
DELETE FROM child WHERE set_id {{in_rows}} SELECT id FROM child_set WHERE parent {{in_ids}} {{end_rows}}

-- name: child_sets_delete
DELETE FROM child_set WHERE parent {{in_ids}}

-- The sets that job $1 began in or after its step number $2.
-- name: child_sets_from
SELECT id FROM child_set WHERE parent = $1 AND (position > $2 OR step {{in_rows}}
	SELECT name FROM step WHERE job_id = $1 AND position >= $2 AND is_gate = {{STEP_FINISHED}} {{end_rows}})

-- name: children_delete_from
DELETE FROM child WHERE set_id {{in_rows}} {{child_sets_from}} {{end_rows}}

-- name: child_sets_delete_from
DELETE FROM child_set WHERE id {{in_rows}} {{child_sets_from}} {{end_rows}}

-- name: child_sets_joined_from
SELECT id FROM child_set WHERE parent = $1 AND name {{in_rows}}
	SELECT name FROM step WHERE job_id = $1 AND position >= $2 AND is_gate = {{STEP_JOIN}} {{end_rows}}

-- name: children_that_failed
SELECT job_id FROM child WHERE set_id = $1 AND state <> 'completed'
	AND (SELECT id FROM job WHERE id = job_id) IS NOT NULL

-- name: followups_add
INSERT INTO followup (job_id, attempt, action, due_at)
SELECT id, attempt, $2, $3 FROM job WHERE id {{in_ids}} ORDER BY id

-- name: followup_add
INSERT INTO followup (job_id, attempt, action, due_at) VALUES ($1, $2, $3, $4)

-- name: followups_read_for_update
SELECT id, job_id, attempt, action FROM followup WHERE due_at <= $1
ORDER BY due_at, id LIMIT $2 {{skip_locked}}

-- name: followups_done
DELETE FROM followup WHERE id {{in_ids}}

-- name: next_followup
SELECT due_at FROM followup ORDER BY due_at, id LIMIT 1

-- name: followups_pending
SELECT 1 FROM followup WHERE job_id {{in_ids}}
	AND action NOT IN ({{FOLLOWUP_TIME_OUT}}, {{FOLLOWUP_EXPIRE}}) LIMIT 1

-- name: timeouts_forget
DELETE FROM followup WHERE id {{in_rows}}
	SELECT id FROM followup WHERE job_id {{in_ids}} AND action = {{FOLLOWUP_TIME_OUT}}
	{{skip_locked}} {{end_rows}}

-- name: followups_shift
UPDATE followup SET due_at = due_at + $1
WHERE id {{in_rows}} SELECT id FROM followup WHERE due_at > 0 {{skip_locked}} {{end_rows}}

-- name: causes_add
INSERT INTO cancelled_because (job_id, cause)
SELECT $2, id FROM job WHERE id {{in_ids}} AND state <> 'completed' ON CONFLICT DO NOTHING

-- name: causes_add_dependencies
INSERT INTO cancelled_because (job_id, cause)
SELECT child, parent FROM dependency
WHERE child {{in_ids}} AND (SELECT state FROM job WHERE id = parent) <> 'completed'
ON CONFLICT DO NOTHING

-- name: causes_add_parents
INSERT INTO cancelled_because (job_id, cause)
SELECT id, parent_id FROM job WHERE id {{in_ids}} ON CONFLICT DO NOTHING

-- name: causes_delete
DELETE FROM cancelled_because WHERE job_id {{in_ids}}

-- Each job that is cancelled because of these, directly or not, once for each of its causes.
-- name: causes_below
WITH RECURSIVE below (id) AS (
	SELECT job_id FROM cancelled_because WHERE cause {{in_ids}}
	UNION
	{{cancelled_below}})
SELECT job_id, cause,
	(SELECT state = 'dead' OR state = 'cancelled' FROM job WHERE job.id = cause)
FROM cancelled_because WHERE job_id {{in_rows}} SELECT id FROM below {{end_rows}}
	AND (SELECT state = 'cancelled' FROM job WHERE job.id = job_id)
ORDER BY job_id

-- name: cause_yet_to_revive
SELECT 1 FROM followup WHERE action = {{FOLLOWUP_REVIVE}}
	AND job_id {{in_rows}} SELECT cause FROM cancelled_because WHERE job_id = $1 {{end_rows}}
LIMIT 1

-- name: progress_columns
job_progress (job_id, attempt, done, total, message, step, warning)

-- A null leaves what is there.
-- name: progress_merge
ON CONFLICT (job_id) DO UPDATE SET attempt = excluded.attempt,
	done = coalesce(excluded.done, job_progress.done),
	total = CASE WHEN excluded.done IS NULL THEN job_progress.total ELSE excluded.total END,
	message = coalesce(excluded.message, job_progress.message),
	step = coalesce(excluded.step,
		CASE WHEN excluded.attempt = job_progress.attempt THEN job_progress.step END),
	warning = coalesce(excluded.warning, job_progress.warning)

-- name: progress_delete
DELETE FROM job_progress WHERE job_id {{in_ids}}
