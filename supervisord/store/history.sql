-- See dispatch/history.h.  Each node has rows of its own, so that hosts do not wait for each other.

-- name: history_table
CREATE TABLE history (
	minute {{bigint}} NOT NULL,
	node {{key_text}} NOT NULL,
	attempts {{bigint}} NOT NULL,
	succeeded {{bigint}} NOT NULL,
	failed {{bigint}} NOT NULL,
	wait {{bigint}} NOT NULL,
	longest_wait {{bigint}} NOT NULL,
	PRIMARY KEY (minute, node)
);

-- name: history_add
INSERT INTO history VALUES ($1, $2, $3, $4, $5, $6, $7)
ON CONFLICT (minute, node) DO UPDATE
SET attempts = history.attempts + $3, succeeded = history.succeeded + $4,
	failed = history.failed + $5, wait = history.wait + $6,
	longest_wait = CASE WHEN history.longest_wait > $7 THEN history.longest_wait ELSE $7 END

-- name: history_forget
DELETE FROM history WHERE (minute, node) IN (
	SELECT minute, node FROM history WHERE minute < $1 LIMIT 1000 {{skip_locked}})

-- The totals for each step of $2, from $1 on.
-- name: history_read
SELECT (minute - $1) / $2 AS step, CAST(sum(attempts) AS bigint), CAST(sum(succeeded) AS bigint),
	CAST(sum(failed) AS bigint), CAST(sum(wait) AS bigint), max(longest_wait)
FROM history WHERE minute >= $1 GROUP BY 1
