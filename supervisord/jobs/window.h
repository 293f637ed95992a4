/*
 * Finding the jobs that may match a filter, a bounded stretch of ids at a time.  A tag, a queue, a
 * parent or a state that few jobs have is followed in its index, so the jobs between cost nothing.
 */
#pragma once

#include "supervisord/jobs/filter.h"

struct window {
	int64_t from, to; /* ids */
	bool newest_first;
};

/*
 * Narrows the window to a stretch at its beginning, and returns ids that include all the matches in
 * that stretch.  So the caller's statement must apply the filter.  Expect a short stretch once more
 * than the wanted number match.  The array belongs to the transaction.
 */
const GArray *window_read(struct db *db, struct filter filter, struct window *w, int64_t wanted);

/* The cells of a statement with {{among_matches}}; $2 is for its LIMIT. */
#define MATCH_ARGS(ids, filter, limit) \
	ARGS(IDS((ids)->data, (ids)->len), INT((int64_t)(limit)), FILTER_CELLS(filter))

/* The ids of the oldest matches, at most so many.  It may read the whole window. */
GArray *window_oldest(struct db *db, struct filter filter, struct window w, int64_t most);
