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

#include "supervisord/jobs/fronts.h"

/* A job at this place in the lane has become ready. */
void heads_note(const struct lane *lane, int64_t priority, int64_t turn);

/* Before a claim: the heads to look at, as for fronts_choose().  The claim may move them on. */
const GPtrArray *heads_begin(
    struct db *db, bool others_changed, const GPtrArray *offers, lane_test *is_free, void *arg);

/* After the claim.  Returns the steady time of a rescan that had to be put off, or 0. */
int64_t heads_end(const struct db *db, size_t claimed);

void heads_free(void);
