-- With =, the planner may walk the index of ids instead, if it believes that the key is common.
-- name: is_key_4
BETWEEN $4 AND $4

-- Triggers keep it, so that it also has the jobs of hosts of 0.1.0.
-- name: tag_table
CREATE TABLE job_tag (
	tag text COLLATE "C" NOT NULL,
	job_id bigint NOT NULL,
	PRIMARY KEY (tag, job_id)
);
INSERT INTO job_tag SELECT DISTINCT jsonb_array_elements_text(spec_json(spec) -> 'tags'), id
FROM job WHERE strpos(spec, '"tags"') > 0;

CREATE FUNCTION keep_tags() RETURNS trigger LANGUAGE plpgsql {{as_drover}} AS $$
BEGIN
	IF TG_OP <> 'INSERT' THEN
		DELETE FROM job_tag WHERE job_id = old.id
			AND tag = ANY (ARRAY(SELECT jsonb_array_elements_text(spec_json(old.spec) -> 'tags')));
	END IF;
	IF TG_OP <> 'DELETE' THEN
		INSERT INTO job_tag SELECT jsonb_array_elements_text(spec_json(new.spec) -> 'tags'), new.id
		ON CONFLICT DO NOTHING;
	END IF;
	RETURN NULL;
END $$;
REVOKE EXECUTE ON FUNCTION keep_tags FROM PUBLIC;

CREATE TRIGGER tags_of_new_job AFTER INSERT ON job
FOR EACH ROW WHEN (strpos(new.spec, '"tags"') > 0) EXECUTE FUNCTION keep_tags();
CREATE TRIGGER tags_of_changed_job AFTER UPDATE OF spec ON job
FOR EACH ROW WHEN (strpos(old.spec || new.spec, '"tags"') > 0) EXECUTE FUNCTION keep_tags();
CREATE TRIGGER tags_of_deleted_job AFTER DELETE ON job
FOR EACH ROW WHEN (strpos(old.spec, '"tags"') > 0) EXECUTE FUNCTION keep_tags();

-- name: tags_of_all_add
SELECT 1
