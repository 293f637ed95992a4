-- Tools that copy a database keep tables of their own in it, whose names begin with _.
-- name: catalog
SELECT t.name, c.name, lower(c.type), c.pk > 0, NULL
FROM sqlite_schema t, pragma_table_info(t.name) c
WHERE t.type = 'table' AND t.name NOT GLOB 'sqlite_*' AND t.name NOT GLOB '_*'
ORDER BY t.name, c.cid

-- name: stored_format
{{schema_version}}

-- name: jobs_lock_all
SELECT 1

-- GROUP BY would sort all the jobs in memory.
-- name: tally_recount
INSERT INTO tally (queue, host, need, state, n) SELECT queue, host, need, state, 1 FROM job WHERE true
ON CONFLICT DO UPDATE SET n = n + 1
