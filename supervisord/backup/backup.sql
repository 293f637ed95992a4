-- What a restore does besides copying rows.

-- name: any_job
SELECT id FROM job LIMIT 1

-- name: jobs_running_page
SELECT {{job_columns}} FROM job WHERE state = 'running' LIMIT $1

-- name: tally_clear
DELETE FROM tally

-- name: tally_total
SELECT CAST(sum(n) AS bigint) FROM tally

-- The key goes first in the spec, by which one that is there from an earlier restore is known.
-- name: http_keys_keep
UPDATE job SET spec = '{"http_key":"' || $1 || '-' || id || '"'
	|| CASE spec WHEN '{}' THEN '' ELSE ',' END || substr(spec, 2)
WHERE need LIKE $2 AND state <> 'completed' AND substr(spec, 1, 12) <> '{"http_key":'

-- An @reboot schedule follows a node, and a directory is another node in another store.
-- name: boot_schedules_adopt
UPDATE schedule SET boot_node = $1 WHERE boot_node IS NOT NULL AND (boot_node = $2 OR boot_host = $3)

-- A node of the backup may have the id of one here, since every SQLite store's is the same.  So
-- while it loads, this store's own declarations have a + before their node.
-- name: restored_declarations_clear
DELETE FROM declaration WHERE is_restored = 1

-- name: own_declarations_mark
UPDATE declaration SET node = '+' || node

-- name: loaded_declarations_mark
UPDATE declaration SET node = 'restored ' || node, is_restored = 1
WHERE is_restored = 0 AND node NOT LIKE '+%'

-- name: own_declarations_unmark
UPDATE declaration SET node = substr(node, 2) WHERE node LIKE '+%'

-- name: hosts_awaited
SELECT DISTINCT host FROM tally
WHERE host <> '' AND host <> $1 AND state NOT IN ('completed', 'dead', 'cancelled') ORDER BY host

-- name: queues_not_paused
SELECT queue AS name FROM tally UNION SELECT name FROM queue
EXCEPT SELECT name FROM queue WHERE paused = 1 AND paused_until IS NULL ORDER BY 1

-- name: schedules_pause_all
UPDATE schedule SET paused = 1, due_at = NULL WHERE paused = 0 RETURNING name
