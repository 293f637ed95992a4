/*
 * The head of each lane: where its first waiting job may be.  These live in the writer's memory.
 *
 * While any transaction is open on PostgreSQL, claimed jobs stay in the index as dead entries, and
 * a claim that began at the start of the lane would step over more of them every time.  So each
 * claim goes on from where the last one ended.  A job that this host makes ready moves the head
 * back at once.  Jobs that other hosts make ready are found by a rescan, which starts every lane
 * from its beginning, and which is put off if it would take more than a small share of the writer's
 * time.
 */
#pragma once

#include "supervisord/store/job.h"

struct head {
	struct lane lane;
	int64_t priority, turn; /* no waiting job sorts before this */
	bool empty;
};

/* A job at this place in the lane has become ready. */
void heads_note(const struct lane *lane, int64_t priority, int64_t turn);

/* Before a claim: the heads that are not empty.  The caller frees the array, but not the heads. */
GPtrArray *heads_begin(struct db *db, bool others_changed);

/* After the claim.  Returns the steady time of a rescan that had to be put off, or 0. */
int64_t heads_end(size_t claimed);

void heads_free(void);
