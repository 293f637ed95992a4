-- The migrations for SQLite that are not yet released.  The others are in released.sql.

-- Format 2 has the same tables as format 1 on SQLite.
-- name: migration_2
