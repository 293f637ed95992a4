-- sqlite/groups.sql says what these do.  Where a plan made for empty tables could use the wrong
-- index, an ORDER BY names the right one.

-- name: key_text
text COLLATE "C"

-- name: job_by_group
job

-- name: lane_groups
WITH RECURSIVE first AS (
	(SELECT id, priority, turn, group_key {{grouped_jobs}} AND group_key > $7
		ORDER BY group_key, turn LIMIT 1)
	UNION ALL
	SELECT next.* FROM first, LATERAL (
		SELECT id, priority, turn, group_key {{grouped_jobs}} AND group_key > first.group_key
		ORDER BY group_key, turn LIMIT 1) AS next)
SELECT * FROM first LIMIT $6

-- name: groups_heads
SELECT head.* FROM json_array_elements_text($7::json) AS wanted, LATERAL (
	SELECT id, priority, turn, group_key {{grouped_jobs}} AND group_key BETWEEN wanted AND wanted
	ORDER BY group_key, turn LIMIT $6) AS head

-- name: group_starts_since
SELECT start.* FROM json_array_elements_text($1::json) AS wanted, LATERAL (
	SELECT group_key, at, n FROM group_start
	WHERE queue = $2 AND (group_key, at) > (wanted, $3) AND group_key <= wanted
	ORDER BY group_key, at) AS start

-- name: group_starts_add
INSERT INTO group_start (queue, group_key, at, n) SELECT * FROM unnest($1, $2, $3, $4)
{{group_starts_merge}}
