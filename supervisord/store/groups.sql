-- Groups of jobs within a queue: their turns and their limits.

-- name: group_tables
-- It repeats the key "group" of the spec.
ALTER TABLE job ADD COLUMN group_key {{key_text}};
CREATE INDEX job_grouped ON job (queue, host, need, priority, group_key, turn) WHERE {{waits_in_group}};

ALTER TABLE queue ADD COLUMN group_max_running {{bigint}};
ALTER TABLE queue ADD COLUMN group_rate text;

-- Recent starts in queues that have a rate for each group.
CREATE TABLE group_start (
	queue {{key_text}} NOT NULL,
	group_key {{key_text}} NOT NULL,
	at {{bigint}} NOT NULL,
	n {{bigint}} NOT NULL,
	PRIMARY KEY (queue, group_key, at)
);
CREATE INDEX group_start_at ON group_start (queue, at);

-- name: waits_in_group
state = 'waiting' AND group_key IS NOT NULL

-- name: lane_oldest
SELECT id, priority, turn, group_key {{lane_head}}

-- The waiting jobs of a lane with the priority $4.  None has a turn before $5, and saying so spares
-- PostgreSQL a look at the rows of jobs that have started.
-- name: grouped_jobs
FROM {{job_by_group}} WHERE {{waits_in_group}}
	AND queue = $1 AND host = $2 AND need = $3 AND priority = $4 AND turn >= $5

-- name: jobs_claim
SELECT {{claim_columns}}, ({{clock_read}}) FROM job
WHERE id {{in_ids}} AND state || '' = 'waiting' {{skip_locked}}

-- name: job_group
SELECT group_key FROM job WHERE id = $1

-- name: groups_running
SELECT group_key FROM job WHERE state = 'running' AND queue = $1

-- About $3 of the starts up to $2.
-- name: group_starts_forget
DELETE FROM group_start WHERE queue = $1 AND at <= (
	SELECT max(at) FROM (
		SELECT at FROM group_start WHERE queue = $1 AND at <= $2 ORDER BY at LIMIT $3) AS oldest)

-- name: group_starts_merge
ON CONFLICT (queue, group_key, at) DO UPDATE SET n = group_start.n + excluded.n

-- In two steps, so that no row is moved to where another still is.
-- name: group_starts_shift
UPDATE group_start SET at = -(at + $1)

-- name: group_starts_shifted
UPDATE group_start SET at = -at
