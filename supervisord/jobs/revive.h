/* Bringing back jobs that are dead, cancelled or held.  The caller holds their rows. */
#pragma once

#include "supervisord/store/job.h"

/*
 * Whether another job can stand in this one's way, by its key or its lock; and whether none does.
 */
bool job_revival_can_conflict(struct job *job);
bool job_may_be_revived(struct db *db, struct job *job, GError **err);

/* Gives the jobs, in the order of their ids, a new turn and all their attempts again. */
void jobs_revive(struct db *db, struct job **jobs, size_t n);

/*
 * The ids of the jobs that were cancelled because of these, directly or not, and have no other
 * cause to stay so.  They are in order, and belong to the transaction.
 */
const GArray *jobs_cancelled_because_of(struct db *db, const GArray *ids);
