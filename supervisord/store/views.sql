-- Reading jobs in order to show, list and count them.

-- A request's filter: $3 is the states between commas, $4 the queue, $5 the name, $6 a tag, $7 and
-- $8 the range of creation times, $9 the parent, $10 the group, and $11 whether it has an error.
-- name: filter
($3 IS NULL OR $3 LIKE '%,' || {{shown_state}} || ',%') AND ($4 IS NULL OR job.queue = $4)
AND ($5 IS NULL OR job.name = $5) AND ($6 IS NULL OR {{has_tag_6}})
AND job.created_at >= $7 AND job.created_at < $8 AND ($9 = 0 OR job.parent_id = $9)
AND ($10 IS NULL OR job.group_key = $10) AND ($11 = 0 OR job.error IS NOT NULL)

-- name: among_matches
job.id {{in_ids}} AND {{filter}}

-- name: shown_job
SELECT {{job_columns_whole}}, job.submitter, attempt.exit_code, attempt.result, attempt.run_as,
	attempt.duration_ms,
	p.done, p.total, p.message, CASE WHEN p.attempt = job.attempt THEN p.step END, p.warning
FROM job LEFT JOIN attempt ON attempt.job_id = job.id AND attempt.number = job.attempt
LEFT JOIN job_progress AS p ON p.job_id = job.id

-- name: jobs_show
{{shown_job}} WHERE job.id {{in_ids}} ORDER BY job.id DESC

-- name: id_above
SELECT id FROM job WHERE id >= $1 ORDER BY id LIMIT 1

-- name: id_below
SELECT id FROM job WHERE id <= $1 ORDER BY id DESC LIMIT 1

-- name: filter_newest
SELECT id, {{bytes}}(spec) + coalesce({{bytes}}(error), 0) + coalesce(
	(SELECT {{bytes}}(result) FROM attempt WHERE job_id = id AND number = job.attempt), 0)
FROM job WHERE {{among_matches}} ORDER BY id DESC LIMIT $2

-- name: filter_oldest
SELECT id, {{bytes}}(spec) FROM job WHERE {{among_matches}} ORDER BY id LIMIT $2

-- name: filter_counts
SELECT {{shown_state}}, count(*), max(id) FROM job WHERE {{among_matches}} GROUP BY 1

-- For jobs/search.c.  A large spec is left out, and read by itself.
-- name: search_rows
SELECT job.id, {{shown_state}},
	{{bytes}}(job.spec) + coalesce({{bytes}}(job.error), 0) + coalesce({{bytes}}(a.result), 0),
	CASE WHEN {{bytes}}(job.spec) <= 8192 THEN job.spec END, job.error,
	CASE WHEN coalesce(a.exit_code, a.signal, a.http_status) IS NULL THEN 0 ELSE 1 END,
	CASE WHEN job.error IS NULL THEN NULL WHEN length(a.stderr) <= 8192 THEN a.stderr
		ELSE substr(a.stderr, length(a.stderr) - 8191) END, job.need,
	coalesce(job.finished_at, a.finished_at, job.created_at)
FROM job LEFT JOIN attempt AS a ON a.job_id = job.id AND a.number = job.attempt
WHERE {{among_matches}}

-- name: search_oldest
{{search_rows}} ORDER BY job.id LIMIT $2

-- name: search_newest
{{search_rows}} ORDER BY job.id DESC LIMIT $2

-- name: search_spec
SELECT spec FROM job WHERE id = $1

-- name: ids_counts
SELECT {{shown_state}}, count(*), max(id) FROM job WHERE id {{in_ids}} GROUP BY 1

-- name: jobs_watched
SELECT id, {{shown_state}}, CASE WHEN {{is_ahead}} THEN 0 ELSE attempt END, queue
FROM job WHERE id {{in_ids}} ORDER BY id

-- name: ids_stopping
SELECT id FROM job WHERE id {{in_ids}} AND state = 'running' AND wish IS NOT NULL

-- name: attempts_of
SELECT number, host, outcome, exit_code, signal, http_status, started_at, finished_at, duration_ms,
	error, cpu_ms, peak_memory
FROM attempt WHERE job_id = $1 ORDER BY number DESC LIMIT $2

-- name: attempt_output
SELECT host, stdout, stderr, stdout_bytes, stderr_bytes FROM attempt
WHERE job_id = $1 AND number = $2

-- name: steps_of
SELECT name, attempt, finished_at FROM step WHERE job_id = $1 AND is_gate = 0
ORDER BY position LIMIT $2

-- name: ids_sizes
SELECT id, {{bytes}}(spec) FROM job WHERE id {{in_ids}} ORDER BY id

-- name: jobs_outline
SELECT id, name, {{shown_state}} AS state FROM job WHERE id {{in_ids}} ORDER BY id

-- name: dependents_first
SELECT child FROM dependency WHERE parent = $1 ORDER BY child LIMIT $2
