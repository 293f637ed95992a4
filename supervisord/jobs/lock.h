/*
 * The locks of --lock and --lock-path.  Each has a row that names one job, and of all the jobs that
 * want the lock only that one can be waiting or running.  The others are blocked, so claims never
 * see them.  A job holds its lock from its first claim until it is final.  Before that claim it is
 * only first in line, and gives way to a job that sorts before it.
 */
#pragma once

#include "supervisord/store/job.h"

/*
 * Leaves each of the locks with its holder, or else gives it to the first in line, or else frees
 * it. A name may be repeated.  It takes a few round trips, however many there are.
 */
void locks_assign(struct db *db, const GPtrArray *locks);

/* Sets the error for a job that --on-conflict reject keeps out, and returns false. */
bool fail_lock_in_use(struct db *db, const char *lock, int64_t holder, GError **err);
