-- See jobs/attempt_sums.h.

-- Each writer has rows of its own, so that none waits for another.
-- name: stats_table
CREATE TABLE attempt_sum (
	period {{bigint}} NOT NULL,
	name {{key_text}} NOT NULL,
	writer {{key_text}} NOT NULL,
	attempts {{bigint}} NOT NULL,
	succeeded {{bigint}} NOT NULL,
	failed {{bigint}} NOT NULL,
	total_ms {{bigint}} NOT NULL,
	max_ms {{bigint}} NOT NULL,
	last_at {{bigint}} NOT NULL,
	PRIMARY KEY (period, name, writer)
);
INSERT INTO attempt_sum {{sums_of_attempts}}
	AND attempt.finished_at >= (SELECT max(finished_at) FROM attempt) - 86400000
GROUP BY 1, 2;

-- The number of a quarter of an hour, for a time that comes before this.
-- name: to_period
/ 900000

-- name: stats_clear
DELETE FROM attempt_sum

-- name: sums_of_attempts
SELECT attempt.finished_at {{to_period}}, name, '', count(*),
	count(*) FILTER (WHERE outcome = 'succeeded'),
	count(*) FILTER (WHERE outcome IN ('failed', 'timed_out', 'unrecoverable', 'stalled', 'evicted')),
	sum(duration_ms), max(duration_ms), max(attempt.finished_at)
FROM attempt CROSS JOIN job WHERE job.id = job_id

-- name: stats_recount
INSERT INTO attempt_sum AS s {{sums_of_attempts}}
	AND job_id BETWEEN $1 AND $2 AND job.id BETWEEN $1 AND $2 AND attempt.finished_at >= $3
GROUP BY 1, 2
{{sums_merge}}

-- name: stats_add
INSERT INTO attempt_sum AS s
SELECT at {{to_period}}, name, writer, attempts, succeeded, failed, total_ms, max_ms, at
FROM {{new_sums}} WHERE true
{{sums_merge}}

-- name: sums_merge
ON CONFLICT (period, name, writer) DO UPDATE
SET attempts = s.attempts + excluded.attempts, succeeded = s.succeeded + excluded.succeeded,
	failed = s.failed + excluded.failed, total_ms = s.total_ms + excluded.total_ms,
	max_ms = CASE WHEN s.max_ms > excluded.max_ms THEN s.max_ms ELSE excluded.max_ms END,
	last_at = CASE WHEN s.last_at > excluded.last_at THEN s.last_at ELSE excluded.last_at END

-- name: stats_forget
DELETE FROM attempt_sum WHERE (period, name, writer) IN (
	SELECT period, name, writer FROM attempt_sum WHERE period < $1 {{to_period}}
	ORDER BY period LIMIT $2 {{skip_locked}})

-- name: stats
SELECT name, CAST(sum(attempts) AS bigint) AS attempts, CAST(sum(succeeded) AS bigint) AS succeeded,
	CAST(sum(failed) AS bigint) AS failed,
	CAST(round(1.0 * sum(total_ms) / sum(attempts)) AS bigint) AS avg_ms, max(max_ms) AS max_ms,
	max(last_at) AS last_finished_at, count(*) OVER () AS total
FROM attempt_sum WHERE period >= $1 {{to_period}} AND last_at >= $1
GROUP BY name ORDER BY 2 DESC, name LIMIT $2
