/*
 * --expires.  A job's deadline is a followup, added at admission, which cancels the job.  That may
 * come late, so a claim looks too, and leaves such a job alone.
 */
#pragma once

#include "supervisord/store/job.h"

/* Of jobs that a claim has locked, the set that must not start.  The transaction owns it. */
GHashTable *expiry_find_overdue(struct db *db, const GPtrArray *jobs);

/* These are starting, and need their deadlines no more. */
void expiry_forget(struct db *db, const GPtrArray *jobs);

/* For the followups: cancels those that have not started.  It removes the others from the array. */
void expiry_cancel(struct db *db, GPtrArray *jobs);

/* By when it must start, or 0. */
int64_t expiry_of(struct db *db, const struct job *job);
