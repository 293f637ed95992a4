-- name: catalog
SELECT t.relname::text, c.attname::text,
	CASE coalesce(nullif(y.typbasetype, 0), y.oid)::regtype::text
		WHEN 'bigint' THEN 'integer' WHEN 'integer' THEN 'integer' WHEN 'smallint' THEN 'integer'
		WHEN 'text' THEN 'text' WHEN 'bytea' THEN 'blob' ELSE 'other' END,
	EXISTS (SELECT FROM pg_index
		WHERE indrelid = t.oid AND indisprimary AND c.attnum = ANY (indkey)),
	pg_get_serial_sequence(t.oid::regclass::text, c.attname)
FROM pg_class t JOIN pg_attribute c ON c.attrelid = t.oid JOIN pg_type y ON y.oid = c.atttypid
WHERE t.relnamespace = 'drover'::regnamespace AND t.relkind = 'r' AND left(t.relname, 1) <> '_'
	AND c.attnum > 0 AND NOT c.attisdropped AND c.attgenerated = ''
ORDER BY t.relname, c.attnum

-- name: stored_format
SELECT format FROM schema_state

-- It lets other hosts read, and look for rows to lock, so those that are idle notice nothing.
-- name: jobs_lock_all
LOCK TABLE job IN SHARE ROW EXCLUSIVE MODE

-- name: tally_recount
INSERT INTO tally (queue, host, need, state, n)
SELECT queue, host, need, state, count(*) FROM job GROUP BY 1, 2, 3, 4
