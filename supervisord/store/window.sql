-- For jobs/window.c: the indexes that filters follow.  None has an entry for a plain job, which is
-- most of them, so that they cost those nothing.

-- name: window_tables
CREATE INDEX job_rare_state ON job (state, id) WHERE {{in_rare_state}};
CREATE INDEX job_named_queue ON job (queue, id) WHERE {{in_named_queue}};
{{tag_table}}

-- A planner cannot reason about nullif, so it uses these indexes only where they are asked for.
-- name: in_rare_state
state <> 'waiting' AND state <> 'running' AND nullif(state, 'completed') IS NOT NULL

-- name: in_named_queue
nullif(queue, 'default') IS NOT NULL

-- name: matches
SELECT id FROM job WHERE id BETWEEN $1 AND $2 AND {{filter}}

-- name: matches_oldest
{{matches}} ORDER BY id LIMIT $12

-- name: matches_newest
{{matches}} ORDER BY id DESC LIMIT $12

-- Each of these pairs gives up to $3 ids from $1 to $2, that have the key $4.
-- name: tagged_oldest
SELECT job_id FROM job_tag WHERE tag {{is_key_4}} AND job_id BETWEEN $1 AND $2
ORDER BY tag, job_id LIMIT $3

-- name: tagged_newest
SELECT job_id FROM job_tag WHERE tag {{is_key_4}} AND job_id BETWEEN $1 AND $2
ORDER BY tag DESC, job_id DESC LIMIT $3

-- name: children_oldest
SELECT id FROM job WHERE parent_id {{is_key_4}} AND id BETWEEN $1 AND $2
ORDER BY parent_id, id LIMIT $3

-- name: children_newest
SELECT id FROM job WHERE parent_id {{is_key_4}} AND id BETWEEN $1 AND $2
ORDER BY parent_id DESC, id DESC LIMIT $3

-- name: of_queue_oldest
SELECT id FROM job WHERE {{in_named_queue}} AND queue {{is_key_4}} AND id BETWEEN $1 AND $2
ORDER BY queue, id LIMIT $3

-- name: of_queue_newest
SELECT id FROM job WHERE {{in_named_queue}} AND queue {{is_key_4}} AND id BETWEEN $1 AND $2
ORDER BY queue DESC, id DESC LIMIT $3

-- name: in_state_oldest
SELECT id FROM job WHERE {{in_rare_state}} AND state {{is_key_4}} AND id BETWEEN $1 AND $2
ORDER BY state, id LIMIT $3

-- name: in_state_newest
SELECT id FROM job WHERE {{in_rare_state}} AND state {{is_key_4}} AND id BETWEEN $1 AND $2
ORDER BY state DESC, id DESC LIMIT $3

-- name: all_waiting
SELECT id FROM job WHERE state = 'waiting' ORDER BY queue, host, need, priority, turn LIMIT $1

-- name: all_running
SELECT id FROM job WHERE state = 'running' ORDER BY id LIMIT $1
