/* Finding the jobs that a lane with groups should start next.  group_search.c has the design. */
#pragma once

#include "supervisord/jobs/heads.h"
#include "supervisord/jobs/set_aside.h"
#include "supervisord/jobs/turns.h"

/*
 * Appends candidates, among which are the next `wanted` whose groups have room, and moves the head
 * to the lane's oldest job.  It locks nothing.  Returns the steady time at which to search again
 * though nothing has changed, or 0.
 */
int64_t group_search(struct db *db, struct head *head, struct lane_place from,
    struct queue_groups *groups, int64_t wanted, GArray *candidates);

/* Another transaction has this job's row, so searches pass over it for a moment. */
void group_search_avoid(int64_t job);
void group_search_free(void);
