-- name: key_text
text

-- name: job_by_group
job INDEXED BY job_grouped

-- The first job of each of the $6 groups whose names come after $7.
-- name: lane_groups
WITH RECURSIVE first (id, priority, turn, group_key) AS (
	SELECT * FROM (SELECT id, priority, turn, group_key {{grouped_jobs}} AND group_key > $7
		ORDER BY group_key, turn LIMIT 1)
	UNION ALL
	SELECT next.id, next.priority, next.turn, next.group_key FROM first CROSS JOIN job AS next
	WHERE next.id = (SELECT id {{grouped_jobs}} AND group_key > first.group_key
		ORDER BY group_key, turn LIMIT 1)
	LIMIT $6)
SELECT * FROM first

-- The first $6 jobs of each of the groups in the JSON array $7.
-- name: groups_heads
SELECT head.id, head.priority, head.turn, head.group_key FROM json_each($7) AS wanted
CROSS JOIN job AS head
WHERE head.id IN (SELECT id {{grouped_jobs}} AND group_key = wanted.value ORDER BY turn LIMIT $6)
ORDER BY head.turn

-- name: group_starts_since
SELECT group_key, at, n FROM json_each($1) CROSS JOIN group_start
WHERE queue = $2 AND group_key = value AND at > $3

-- name: group_starts_add
INSERT INTO group_start (queue, group_key, at, n) VALUES ($1, $2, $3, $4)
{{group_starts_merge}}
