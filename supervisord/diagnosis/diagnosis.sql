-- What why, doctor, locks, stats and metrics ask.  None of it reads finished jobs in bulk.

-- name: lock_bound
lock_key IS NOT NULL AND {{unfinished}} AND state = 'blocked' AND awaits = 0 AND gate IS NULL

-- name: waiting_since
CASE WHEN run_at > created_at THEN run_at ELSE created_at END

-- The $1 oldest of each lane on each host, and how many run there.
-- name: running_oldest
SELECT * FROM (
	SELECT id, name, queue, host, need, ran_on, started_at,
		count(*) OVER (PARTITION BY ran_on, queue, host, need) AS jobs,
		row_number() OVER (PARTITION BY ran_on, queue, host, need ORDER BY started_at, id)
			AS place
	FROM job WHERE state = 'running' AND NOT {{is_ahead}}) AS running
WHERE place <= $1 ORDER BY started_at, id

-- name: lane_first
SELECT id, priority, {{waiting_since}} AS since {{lane_head}}

-- name: lane_count_earlier
SELECT count(*) FROM (
	SELECT 1 FROM job WHERE state = 'waiting' AND queue = $1 AND host = $2 AND need = $3
		AND (priority, turn) < ($4, $5) LIMIT $6) AS earlier

-- name: lock_count_earlier
SELECT count(*) FROM (
	SELECT 1 FROM job WHERE lock_key = $1 AND {{lock_bound}} AND (priority, turn) < ($2, $3)
	LIMIT $4) AS earlier

-- It has no join for the same reason as recently_ended.
-- name: queue_pace
SELECT count(*) AS ended, min(ended_at) AS first, max(ended_at) AS last, max(duration_ms) AS longest
FROM (SELECT job_id, finished_at AS ended_at, duration_ms FROM attempt
	WHERE {{ended_since_1}} LIMIT $2) AS recent
WHERE (SELECT queue FROM job WHERE id = job_id) = $3

-- name: running_among
SELECT {{job_columns_no_spec}} FROM job WHERE id {{in_ids}} AND state = 'running' AND NOT {{is_ahead}}
ORDER BY id

-- name: first_unfinished
SELECT id FROM job WHERE id {{in_ids}} AND {{unfinished}} ORDER BY id LIMIT $2

-- The first $1 paused jobs, and those among the first $1 suspended that await with no timeout.
-- name: unanswered_sample
SELECT * FROM (SELECT id, state, lock_key, attempt AS latest FROM job WHERE state = 'paused'
	ORDER BY id LIMIT $1) AS paused
UNION ALL
SELECT id, state, lock_key, attempt FROM (
	SELECT id, state, lock_key, attempt, gate FROM job WHERE gate IS NOT NULL ORDER BY id LIMIT $1
) AS suspended
WHERE state = 'blocked' AND gate LIKE '{"kind":"await"%' AND gate NOT LIKE '%,"until":%'

-- Those that have waited since before $2, and how many wait for each.  An event may well take
-- days, so it counts only if jobs are held up.
-- name: long_unanswered
SELECT id, since, behind FROM (
	SELECT id, state, attempt.finished_at AS since,
		(SELECT count(*) FROM (SELECT 1 FROM dependency WHERE parent = one.id LIMIT $1) AS d) +
		(SELECT count(*) FROM (
			SELECT 1 FROM job WHERE lock_key = one.lock_key AND {{lock_bound}} LIMIT $1) AS l)
		AS behind
	FROM ({{unanswered_sample}}) AS one
	CROSS JOIN attempt WHERE job_id = one.id AND number = latest AND attempt.finished_at < $2
) AS counted
WHERE state = 'paused' OR behind > 0 ORDER BY behind DESC, since

-- name: first_parent
SELECT parent, count(*) OVER () AS parents FROM dependency JOIN job ON job.id = parent
WHERE child = $1 AND {{unfinished}} ORDER BY parent LIMIT 1

-- name: joining_oldest
SELECT parent FROM child_set WHERE {{being_joined}}
	AND (SELECT state FROM job WHERE job.id = parent) = 'blocked'
ORDER BY parent LIMIT $1

-- name: dependent_jobs
SELECT count(DISTINCT child) AS jobs, min(child) AS id FROM dependency

-- name: first_lock_bound
SELECT id FROM job WHERE {{lock_bound}} ORDER BY lock_key, state, awaits, priority, turn LIMIT 1

-- name: backoff_jobs
SELECT count(*) AS jobs, min(id) AS id FROM job WHERE state = 'delayed' AND started_at > 0
	AND gate IS NULL

-- name: first_delayed
SELECT id FROM job WHERE state = 'delayed' AND coalesce(started_at, 0) = 0 ORDER BY run_at LIMIT 1

-- name: first_paused
SELECT id FROM job WHERE state = 'paused' AND error IS NULL ORDER BY id LIMIT 1

-- The text of a suspension begins with its kind, unless it is a gate.
-- name: suspended_jobs
SELECT count(*) AS jobs, min(id) AS id FROM job
WHERE gate IS NOT NULL AND gate LIKE '{"kind"%'
	AND (state = 'delayed' OR state = 'blocked' OR state = 'paused')
GROUP BY substr(gate, 1, 13)

-- name: attempt_outcome
SELECT outcome, error FROM attempt WHERE job_id = $1 AND number = $2

-- The names among a lane's first $6 jobs; fresh ones began to wait after $7.
-- name: lane_backlogs
SELECT name, queue, count(*) AS jobs, min(id) AS id, count(*) FILTER (WHERE since > $7) AS fresh
FROM (SELECT id, name, queue, {{waiting_since}} AS since {{lane_head}}) AS sample
GROUP BY name, queue

-- name: lock_backlogs
SELECT name, queue, count(*) AS jobs, min(id) AS id, count(*) FILTER (WHERE since > $2) AS fresh
FROM (
	SELECT id, name, queue, {{waiting_since}} AS since FROM job WHERE {{lock_bound}}
	ORDER BY lock_key, state, awaits, priority, turn LIMIT $1) AS sample
GROUP BY name, queue

-- For a join PostgreSQL may read every job, where these look-ups read only the sample.
-- name: recently_ended
SELECT name, queue, count(*) AS jobs, 0 AS id, 0 AS fresh
FROM (
	SELECT (SELECT name FROM job WHERE id = job_id) AS name,
		(SELECT queue FROM job WHERE id = job_id) AS queue
	FROM attempt WHERE {{ended_since_1}} LIMIT $2) AS recent
WHERE name IS NOT NULL GROUP BY name, queue

-- name: locks_shown
SELECT lock.lock_key, id, name, state, started_at, coalesce(waiters.jobs, 0) AS waiting,
	count(*) OVER () AS total
FROM lock CROSS JOIN job LEFT JOIN (
	SELECT lock_key, count(*) AS jobs FROM job WHERE {{lock_bound}} GROUP BY lock_key
) AS waiters ON waiters.lock_key = job.lock_key
WHERE job.id = job_id AND {{unfinished}}
ORDER BY waiting DESC, coalesce(started_at, 0) = 0, lock.lock_key LIMIT $1

-- name: lock_line
SELECT id FROM job WHERE lock_key = $1 AND {{lock_bound}} ORDER BY priority, turn LIMIT $2

-- For the watchdog: what has been due since before $1, named so that a change can be seen.
-- name: first_overdue_job
SELECT 'job ' || id AS name FROM job WHERE state = 'delayed' AND run_at < $1 ORDER BY run_at LIMIT 1

-- name: first_recheck
SELECT coalesce('job ' || job_id, 'lock ' || lock_key) AS name FROM recheck WHERE $1 > 0
ORDER BY id LIMIT 1

-- name: first_followup
SELECT 'job ' || job_id AS name FROM followup WHERE due_at < $1 ORDER BY due_at, id LIMIT 1

-- name: first_overdue_schedule
SELECT 'schedule ' || name AS name FROM schedule WHERE due_at IS NOT NULL AND due_at < $1
ORDER BY due_at LIMIT 1

-- name: ahead_count_earlier
SELECT count(*) FROM job WHERE {{is_ahead}} AND queue = $1 AND (priority, turn) < ($2, $3)
