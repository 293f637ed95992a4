-- name: span_is_earlier
(SELECT finished_at < $1 FROM attempt WHERE rowid >= (low + high) / 2 ORDER BY rowid LIMIT 1)

-- Attempts are stored as they end, so bisecting the rowids does an index's work, at no cost to
-- the writer.
-- name: ended_since_1
attempt.finished_at >= $1 AND attempt.rowid >= (
	WITH RECURSIVE span (low, high) AS (
		SELECT 0, (SELECT max(rowid) + 1 FROM attempt)
		UNION ALL
		SELECT iif({{span_is_earlier}}, (low + high) / 2 + 1, low),
			iif({{span_is_earlier}}, high, (low + high) / 2)
		FROM span WHERE low < high)
	SELECT max(low) FROM span)
