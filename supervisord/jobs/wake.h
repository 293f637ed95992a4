/*
 * The end of a wait at a gate, for an event or for children.  The caller holds the job's row, and
 * so does whoever records an answer or a timeout.  Hence exactly one of those two is recorded.
 */
#pragma once

#include "supervisord/store/job.h"

/* Whether the job is blocked or paused for something that has come. */
bool job_may_wake(struct db *db, const struct job *job);

/* If so, makes it waiting in memory and returns true.  The caller must then call jobs_move(). */
bool job_wake(struct db *db, struct job *job);

/* Records that the job's wait has timed out, unless it has been answered. */
void job_time_out(struct db *db, const struct job *job);
