-- name: is_key_4
= $4

-- sqlite/admit.c adds a new job's tags, since a trigger would slow every insert.
-- name: tag_table
CREATE TABLE job_tag (
	tag text NOT NULL,
	job_id integer NOT NULL,
	PRIMARY KEY (tag, job_id)
) STRICT, WITHOUT ROWID;
{{tags_of_all_add}};

CREATE TRIGGER tags_of_changed_job AFTER UPDATE OF spec ON job BEGIN
	{{old_tags_delete}};
	{{tags_insert}} AND job.id = new.id;
END;
CREATE TRIGGER tags_of_deleted_job AFTER DELETE ON job WHEN instr(old.spec, '"tags"') BEGIN
	{{old_tags_delete}};
END;

-- name: old_tags_delete
DELETE FROM job_tag WHERE job_id = old.id
	AND tag IN (SELECT value FROM json_each(iif(json_valid(old.spec), old.spec, '{}'), '$.tags'))

-- name: tags_insert
INSERT OR IGNORE INTO job_tag (tag, job_id)
SELECT value, job.id FROM job CROSS JOIN json_each(job.spec, '$.tags')
WHERE instr(job.spec, '"tags"') AND json_valid(job.spec)

-- name: tags_of_all_add
{{tags_insert}}

-- name: tags_add
{{tags_insert}} AND job.id = $1
