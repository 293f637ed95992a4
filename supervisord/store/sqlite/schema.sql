-- The migrations for SQLite that are not yet released.  The others are in released.sql.

-- name: migration_2
{{alert_tables}}
{{declaration_tables}}
{{format_2_tables}}
{{history_table}}
{{token_tables}}
{{workflow_tables}}
{{shell_permit_table}}
