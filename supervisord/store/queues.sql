-- Claims, and the pauses and limits that they obey.

-- The first $6 waiting jobs of a lane, from the position ($4, $5) on.
-- name: lane_head
FROM job
WHERE state = 'waiting' AND queue = $1 AND host = $2 AND need = $3 AND (priority, turn) >= ($4, $5)
ORDER BY priority, turn LIMIT $6

-- name: lane_read_for_update
SELECT {{job_columns}} {{lane_head}} {{skip_locked}}

-- name: lane_claim
SELECT {{claim_columns}}, ({{clock_read}}) {{lane_head}} {{skip_locked}}

-- name: queues
SELECT name AS queue, paused, max_running, rate, paused_at, paused_by,
	group_max_running, group_rate
FROM queue ORDER BY name

-- name: queue_read
SELECT name AS queue, paused, max_running, rate, paused_at, paused_by,
	group_max_running, group_rate
FROM queue WHERE name = $1

-- name: queue_write
INSERT INTO queue (name, paused, max_running, rate, paused_at, paused_by,
	group_max_running, group_rate)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
ON CONFLICT (name) DO UPDATE
SET paused = excluded.paused, max_running = excluded.max_running, rate = excluded.rate,
	paused_at = excluded.paused_at, paused_by = excluded.paused_by,
	group_max_running = excluded.group_max_running, group_rate = excluded.group_rate

-- name: queue_forget
DELETE FROM queue WHERE name = $1

-- name: pause_read
SELECT paused_until, paused_why FROM queue WHERE name = $1

-- name: pause_write
UPDATE queue SET paused_until = $2, paused_why = $3 WHERE name = $1

-- name: pause_next_end
SELECT min(paused_until) FROM queue

-- name: pauses_due
SELECT name FROM queue WHERE paused_until <= $1 LIMIT $2 {{skip_locked}}

-- name: pauses_shift
UPDATE queue SET paused_until = paused_until + $1 WHERE paused_until IS NOT NULL

-- name: starts_columns
CAST(coalesce(sum(n), 0) AS bigint) AS n, min(at) AS first

-- name: starts_since
SELECT {{starts_columns}} FROM queue_start WHERE queue = $1 AND at > $2

-- name: starts_add
INSERT INTO queue_start (queue, at, n) VALUES ($1, $2, $3)

-- name: starts_forget
DELETE FROM queue_start WHERE queue = $1 AND at <= $2

-- name: starts_shift
UPDATE queue_start SET at = at + $1

-- name: tally_read
SELECT queue, host, need, state, CAST(sum(n) AS bigint) FROM tally
GROUP BY queue, host, need, state HAVING sum(n) <> 0

-- name: tally_waiting_lanes
SELECT queue, host, need FROM tally WHERE state = 'waiting'
GROUP BY queue, host, need HAVING sum(n) > 0

-- name: tally_totals
SELECT state, CAST(sum(n) AS bigint) FROM tally GROUP BY state

-- name: tally_totals_of_queue
SELECT state, CAST(sum(n) AS bigint) FROM tally WHERE queue = $1 GROUP BY state

-- The limit ends the search at the oldest job that runs, so that it does not go on through the dead
-- index entries that PostgreSQL has kept.  For that it has to come from the same snapshot.
-- name: jobs_ahead
FROM (
	SELECT queue, host, need, started_at FROM job WHERE state = 'running' ORDER BY id DESC
	LIMIT (SELECT CASE WHEN sum(n) > 0 THEN CAST(sum(n) AS bigint) ELSE 0 END FROM tally
		WHERE state = 'running')
) AS running WHERE started_at IS NULL

-- name: tally_ahead
SELECT queue, host, need, count(*) {{jobs_ahead}} GROUP BY queue, host, need

-- name: queue_has_jobs_ahead
SELECT 1 {{jobs_ahead}} AND queue = $1 LIMIT 1

-- name: tally_totals_as_shown
WITH ahead AS (SELECT count(*) AS n {{jobs_ahead}})
{{tally_totals}}
UNION ALL SELECT 'running', -n FROM ahead
UNION ALL SELECT 'waiting', n FROM ahead

-- name: format_2_tables
-- What an attempt of a command used, and the user that a file gave it.
ALTER TABLE attempt ADD COLUMN cpu_ms {{bigint}};
ALTER TABLE attempt ADD COLUMN peak_memory {{bigint}};
ALTER TABLE attempt ADD COLUMN run_as text;
{{window_tables}}
{{stats_table}}
{{group_tables}}
{{debounce_tables}}

-- When, by whom, until when and why a queue was paused.  Hosts of 0.1.0 leave these as they are.
ALTER TABLE queue ADD COLUMN paused_at {{bigint}};
ALTER TABLE queue ADD COLUMN paused_by text;
ALTER TABLE queue ADD COLUMN paused_until {{bigint}};
ALTER TABLE queue ADD COLUMN paused_why text;

-- name: probe_read
SELECT 1
