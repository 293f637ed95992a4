-- Tokens, which let clients and workers in from the network.

-- name: token_tables
-- The token itself is not stored.  tasks and queues are JSON arrays, empty for all.
CREATE TABLE token (
	name {{key_text}} PRIMARY KEY,
	hash text NOT NULL,
	role text NOT NULL,
	tasks text NOT NULL,
	queues text NOT NULL,
	allow_shell_jobs integer NOT NULL,
	expires_at {{bigint}},
	created_at {{bigint}} NOT NULL,
	created_by text NOT NULL
);

-- name: tokens
SELECT name, hash, role, tasks, queues, allow_shell_jobs, expires_at, created_at, created_by
FROM token ORDER BY name

-- name: token_count
SELECT count(*) FROM token

-- name: token_add
INSERT INTO token (name, hash, role, tasks, queues, allow_shell_jobs, expires_at, created_at,
	created_by)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT DO NOTHING RETURNING 1

-- name: token_delete
DELETE FROM token WHERE name = $1 RETURNING 1

-- name: tokens_delete_all
DELETE FROM token RETURNING name

-- name: jobs_bounds
SELECT id, queue, need, submitter FROM job WHERE id {{in_ids}} ORDER BY id
