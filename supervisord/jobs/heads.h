/*
 * Which lanes may have waiting jobs, and where in each the first one is.  For the writer's thread.
 *
 * While any transaction is open on PostgreSQL, claimed jobs stay in the index as dead entries, and
 * a claim that began at the start would step over more of them every time.  So claims go on from
 * where they were.  This host's changes move that place back at once.  Other hosts' are found by a
 * survey, which starts afresh, as often as that takes a small share of the time.
 */
#pragma once

#include "supervisord/store/job.h"

struct head {
	struct lane lane;
	int64_t priority, turn; /* no waiting job sorts before this */
	bool empty;
};

void heads_note(const struct lane *lane, int64_t priority, int64_t turn);

/* The heads that are not empty.  doubt: others may have changed something. */
GPtrArray *heads_begin(struct db *db, bool doubt);

/* After the claim.  Returns the steady time of a survey that had to be put off, or 0. */
int64_t heads_end(size_t claimed);
void heads_free(void);
