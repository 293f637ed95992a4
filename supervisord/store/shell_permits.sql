-- See jobs/shell_permits.h.

-- name: shell_permit_table
CREATE TABLE shell_permit (
	host {{key_text}} NOT NULL, -- '' for all
	queue {{key_text}} NOT NULL, -- '' for all
	last_job {{bigint}}, -- null while it is open
	PRIMARY KEY (host, queue)
);
-- Nothing is known of the jobs that are here already, and to keep them does less harm.
INSERT INTO shell_permit SELECT '', '', id FROM job ORDER BY id DESC LIMIT 1;

-- name: shell_permits_open
SELECT queue FROM shell_permit WHERE host = $1 AND last_job IS NULL

-- name: shell_permit_open
INSERT INTO shell_permit (host, queue) VALUES ($1, $2)
ON CONFLICT (host, queue) DO UPDATE SET last_job = NULL

-- name: shell_permit_close
UPDATE shell_permit SET last_job = (SELECT coalesce(max(id), 0) FROM job)
WHERE host = $1 AND queue = $2

-- name: shell_permits_last_job
SELECT max(coalesce(last_job, $3)) FROM shell_permit
WHERE (host = $1 OR host = '' OR $1 = '') AND (queue = $2 OR queue = '')

-- A schedule was checked when it was set, and that holds for its jobs.
-- name: jobs_never_allowed
SELECT {{job_columns}} FROM job
WHERE state = 'waiting' AND queue = $1 AND host = $2 AND need = $3 AND id > $4 AND schedule IS NULL
LIMIT $5 {{skip_locked}}
