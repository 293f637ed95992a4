-- --debounce and --expires.

-- name: debounce_tables
-- The latest job of each key.  number is that of the submit whose params it has; see admission.h.
CREATE TABLE debounce (
	name {{key_text}} PRIMARY KEY,
	job_id {{bigint}} NOT NULL,
	number {{bigint}} NOT NULL
);
CREATE INDEX debounce_job ON debounce (job_id);

-- name: debounce_holders
SELECT name, job_id, number FROM debounce WHERE name {{in_names}} AND {{debounce_is_open}}

-- name: debounce_is_open
(SELECT attempt = 0 AND {{unfinished}} FROM job WHERE id = job_id)

-- name: debounce_write
INSERT INTO debounce (name, job_id, number) VALUES ($1, $2, $3) {{debounce_merge}}

-- name: debounce_merge
ON CONFLICT (name) DO UPDATE SET job_id = excluded.job_id, number = excluded.number

-- name: debounces_delete
DELETE FROM debounce WHERE name {{in_rows}}
	SELECT name FROM debounce WHERE job_id {{in_ids}} {{skip_locked}} {{end_rows}}

-- name: job_set_spec
UPDATE job SET spec = $2 WHERE id = $1

-- name: deadlines
SELECT job_id, due_at FROM followup WHERE job_id {{in_ids}} AND action = {{FOLLOWUP_EXPIRE}}

-- name: deadlines_forget
DELETE FROM followup WHERE id {{in_rows}}
	SELECT id FROM followup WHERE job_id {{in_ids}} AND action = {{FOLLOWUP_EXPIRE}}
	{{skip_locked}} {{end_rows}}
