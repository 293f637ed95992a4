-- Schedules, and the history of their ticks.

-- name: last_success
(SELECT max(finished_at) FROM run WHERE run.schedule = schedule.name AND state = 'completed')

-- name: schedule_rows
SELECT name, expr, tz, overlap, catch_up, expect_success, job, source, boot_host, boot_id, set_by,
	set_at, paused, next_at, skips, watched_from, alarm_at, alarmed_for, task_defaults,
	{{last_success}} AS last_success_at,
	(SELECT max(has_command) {{schedule_declarations}}) AS declared_command
FROM schedule

-- name: schedule_read
{{schedule_rows}} WHERE name = $1

-- name: schedule_lock
SELECT 1 FROM schedule WHERE name = $1 {{skip_locked}}

-- A schedule's home is the host that should make its ticks.  One whose home is not this host ($3)
-- is left alone, unless it has been due since $4.  So is one that only other nodes than $5 declare.
-- name: schedules_due
{{schedule_rows}}
WHERE due_at IS NOT NULL AND due_at <= $1 AND (due_at <= $4 OR ((home IS NULL OR home = $3)
	AND (NOT EXISTS (SELECT 1 {{schedule_declarations}})
		OR EXISTS (SELECT 1 {{schedule_declarations}} AND d.node = $5))))
ORDER BY due_at LIMIT $2 {{skip_locked}}

-- name: schedules_next_due
SELECT due_at FROM schedule WHERE due_at IS NOT NULL AND due_at > $1 ORDER BY due_at LIMIT 1

-- Up to $2 schedules.  Since a job can hold megabytes, it ends with the one that passes $3 bytes.
-- name: schedules_page
{{schedule_rows}} WHERE name > $1 AND name <= (
	SELECT max(name) FROM (
		SELECT name, sum(size) OVER (ORDER BY name) - size AS earlier FROM (
			SELECT name, {{bytes}}(job) AS size FROM schedule
			WHERE name > $1 ORDER BY name LIMIT $2) AS sizes
	) AS sums WHERE earlier < CAST($3 AS bigint))
ORDER BY name

-- name: schedule_names
SELECT name FROM schedule WHERE name > $1 ORDER BY name LIMIT $2

-- name: schedule_successes
SELECT name, {{last_success}} FROM schedule ORDER BY name

-- name: schedules_of_boot
SELECT name FROM schedule WHERE boot_node IS NOT NULL AND boot_node = $1 AND boot_id <> $2
ORDER BY name

-- name: schedules_of_source
SELECT name FROM schedule WHERE source IS NOT NULL AND source = $1 ORDER BY name

-- name: schedule_lines_of_source
SELECT name, expr, job FROM schedule WHERE source IS NOT NULL AND source = $1 ORDER BY name

-- name: schedule_define
INSERT INTO schedule (name, expr, tz, overlap, catch_up, expect_success, job, source, boot_node,
	boot_host, set_by, set_at, task_defaults, home)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)
ON CONFLICT (name) DO UPDATE
SET expr = excluded.expr, tz = excluded.tz, overlap = excluded.overlap,
	catch_up = excluded.catch_up, expect_success = excluded.expect_success, job = excluded.job,
	source = excluded.source, boot_node = excluded.boot_node, boot_host = excluded.boot_host,
	set_by = excluded.set_by, set_at = excluded.set_at, task_defaults = excluded.task_defaults,
	home = excluded.home

-- name: schedule_count
SELECT count(*) FROM schedule

-- name: schedule_hosts
SELECT name, job, home, boot_host, source FROM schedule WHERE name > $1 ORDER BY name LIMIT $2

-- name: schedule_rehost
UPDATE schedule SET job = $2, home = $3, boot_host = $4, source = $5 WHERE name = $1

-- name: schedules_renode
UPDATE schedule SET boot_node = $2 WHERE boot_node IS NOT NULL AND boot_node = $1

-- name: schedule_save
UPDATE schedule
SET paused = $2, next_at = $3, skips = $4, watched_from = $5, alarm_at = $6, alarmed_for = $7,
	boot_id = $8, due_at = $9
WHERE name = $1

-- name: schedule_delete
DELETE FROM schedule WHERE name = $1

-- Up to two unfinished jobs of a name, those that have started first.
-- name: unfinished_by_name
SELECT id, state, attempt FROM (
	SELECT id, state, attempt FROM job WHERE state = 'running' AND name = $1
	UNION ALL
	SELECT id, state, attempt FROM job WHERE state = 'paused' AND name = $1
	UNION ALL
	SELECT * FROM (SELECT id, state, attempt FROM job WHERE {{queued}} AND name = $1 LIMIT 2) AS q
) AS unfinished
ORDER BY attempt DESC, id LIMIT 2

-- name: run_add
INSERT INTO run (schedule, cause, tick, recorded_at, job_id, skipped, last_tick, reason)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8)

-- name: run_of_tick
SELECT 1 FROM run WHERE schedule = $1 AND tick = $2 AND cause = 'tick'

-- name: run_finish
UPDATE run
SET state = $3, finished_at = $4, (outcome, exit_code, signal, http_status, duration_ms) = (
	SELECT outcome, exit_code, signal, http_status, duration_ms FROM attempt
	WHERE attempt.job_id = $1 AND number = $2)
WHERE schedule = $5 AND job_id IS NOT NULL AND job_id = $1

-- name: run_rows
SELECT id, cause, tick, job_id, skipped, last_tick, reason, state, finished_at, outcome, exit_code,
	signal, http_status, duration_ms,
	(SELECT job.state FROM job WHERE job.id = job_id AND job.finished_at IS NULL) AS live_state
FROM run

-- name: runs_page
{{run_rows}} WHERE schedule = $1 AND id < $2 ORDER BY id DESC LIMIT $3

-- name: run_last
{{run_rows}} WHERE schedule = $1 AND job_id IS NOT NULL ORDER BY job_id DESC LIMIT 1

-- name: runs_delete
DELETE FROM run WHERE schedule = $1

-- While a schedule exists it keeps its last run and its last success, however old they are.
-- name: runs_expire
DELETE FROM run WHERE id IN (
	SELECT id FROM run AS old
	WHERE recorded_at < $1 AND (job_id IS NULL
		OR NOT EXISTS (SELECT 1 FROM schedule WHERE name = old.schedule)
		OR (finished_at < $1
		AND job_id < (SELECT max(job_id) FROM run
			WHERE schedule = old.schedule AND job_id IS NOT NULL)
		AND (state <> 'completed' OR finished_at < (SELECT max(finished_at) FROM run
			WHERE schedule = old.schedule AND state = 'completed'))))
	ORDER BY recorded_at LIMIT $2 {{skip_locked}})
