-- What the hosts' configuration files declare.  See jobs/declaration.h.

-- name: declaration_tables
CREATE TABLE declaration (
	kind {{key_text}} NOT NULL, -- schedule, queue or task
	name {{key_text}} NOT NULL,
	node {{key_text}} NOT NULL,
	host text NOT NULL,
	dir text NOT NULL,
	path text NOT NULL, -- of the file
	digest text NOT NULL, -- of the whole section, with the keys that stay in the file
	definition text NOT NULL, -- JSON: what any host needs to put it into effect
	has_command {{bigint}} NOT NULL, -- a schedule runs a command or a URL from the file
	version {{bigint}} NOT NULL, -- of the rows with one kind and name, the highest holds
	applied_at {{bigint}}, -- when this row's definition was put into effect, if it still is
	is_restored {{bigint}} NOT NULL DEFAULT 0, -- its node is one of the store that was backed up
	PRIMARY KEY (kind, name, node)
);

-- name: declaration_rows
SELECT name, node, host, path, digest, definition, has_command, version, applied_at, is_restored
FROM declaration

-- name: declarations_of_name
{{declaration_rows}} WHERE kind = $1 AND name = $2 ORDER BY version DESC

-- The names that need a look from doctor: their hosts differ, or this node is not among them.
-- name: declarations_to_check
SELECT name, node, host, path, digest, '', has_command, version, applied_at, is_restored
FROM declaration WHERE kind = $1 AND name IN (
	SELECT name FROM declaration WHERE kind = $1 GROUP BY name
	HAVING min(digest) <> max(digest) OR max(CASE WHEN node = $2 THEN 1 ELSE 0 END) = 0)
ORDER BY name, version DESC

-- name: declarations_of_node
{{declaration_rows}} WHERE kind = $1 AND node = $2

-- name: declaration_predecessors
SELECT DISTINCT node FROM declaration WHERE node <> $1 AND host = $2 AND dir = $3

-- name: declarations_inherit
UPDATE declaration SET node = $2, applied_at = NULL, is_restored = 0
WHERE node = $1 AND NOT EXISTS (
	SELECT 1 FROM declaration AS own
	WHERE own.kind = declaration.kind AND own.name = declaration.name AND own.node = $2)

-- name: declarations_drop_node
DELETE FROM declaration WHERE node = $1

-- name: restored_declarations_give_way
DELETE FROM declaration WHERE is_restored = 1 AND EXISTS (
	SELECT 1 FROM declaration AS other
	WHERE other.kind = declaration.kind AND other.name = declaration.name AND other.is_restored = 0)

-- name: restored_declarations_delete
DELETE FROM declaration WHERE kind = $1 AND name = $2 AND is_restored = 1

-- name: declaration_write
INSERT INTO declaration (kind, name, node, host, dir, path, digest, definition, has_command, version)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
ON CONFLICT (kind, name, node) DO UPDATE
SET host = excluded.host, dir = excluded.dir, path = excluded.path, digest = excluded.digest,
	definition = excluded.definition, has_command = excluded.has_command,
	version = excluded.version,
	applied_at = CASE WHEN declaration.digest = excluded.digest THEN declaration.applied_at END

-- name: declaration_applied
UPDATE declaration SET applied_at = CASE WHEN node = $3 THEN CAST($4 AS bigint) END
WHERE kind = $1 AND name = $2

-- name: declaration_delete
DELETE FROM declaration WHERE kind = $1 AND name = $2 AND node = $3

-- name: declarations_delete
DELETE FROM declaration WHERE kind = $1 AND name = $2

-- The declared schedules that nothing else has replaced or removed since.
-- name: schedules_as_declared
SELECT d.name FROM declaration AS d JOIN schedule AS s ON s.name = d.name
WHERE d.kind = 'schedule' AND d.applied_at = s.set_at

-- name: shared_tasks
SELECT name, definition FROM declaration WHERE kind = 'task' ORDER BY version

-- name: schedule_declarations
FROM declaration AS d WHERE d.kind = 'schedule' AND d.name = schedule.name
