-- name: ended_since_1
attempt.finished_at >= $1

-- Another role's transaction has no visible state or age, unless ours has pg_read_all_stats.
-- name: backends
SELECT CAST(pid AS bigint) AS pid, CAST(usename AS text) AS role, application_name AS application,
	state, CAST(1000 * extract(epoch FROM clock_timestamp() - xact_start) AS bigint) AS age,
	backend_xid IS NOT NULL OR backend_xmin IS NOT NULL AS holds_snapshot
FROM pg_stat_activity
WHERE datname = current_database() AND pid <> pg_backend_pid() AND usename IS NOT NULL

-- pg_locks does not list row locks, but it has the table lock that comes with them.  An advisory
-- lock counts if its holder has also read Drover's tables, as drover.submit() does.
-- name: lock_holding_pids
SELECT pid FROM pg_locks
LEFT JOIN pg_class ON pg_class.oid = relation AND relnamespace = CAST('drover' AS regnamespace)
WHERE granted AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
GROUP BY pid
HAVING bool_or(relname IS NOT NULL AND mode <> 'AccessShareLock')
	OR (bool_or(relname IS NOT NULL) AND bool_or(locktype = 'advisory'))

-- name: backends_in_the_way
SELECT pid, role, application, state, age FROM ({{backends}}) AS backend
WHERE pid IN ({{lock_holding_pids}}) AND application <> 'drover restore'
	AND coalesce(age > CASE application WHEN 'drover' THEN $1 ELSE $2 END, state IS NULL)
ORDER BY age DESC NULLS LAST LIMIT $3

-- name: backends_old
SELECT pid, role, application, state, age FROM ({{backends}}) AS backend
WHERE age > $1 AND holds_snapshot AND pid NOT IN (SELECT pid FROM ({{lock_holding_pids}}) AS held
	WHERE pid IS NOT NULL)
ORDER BY age DESC LIMIT $2
