-- The migrations for SQLite that are not yet released.  The others are in released.sql.

-- name: migration_2
{{format_2_tables}}
