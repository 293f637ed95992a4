/* Jobs that wait for other jobs, their parents: --after. */
#pragma once

#include "supervisord/store/job.h"

/*
 * Looks at the parents of a job whose row the caller has locked.  If all have completed, or one has
 * failed (with --always: if all have ended), it changes the job in memory and returns true, and the
 * caller must call jobs_move(). Otherwise it arranges for the job to be looked at again when a
 * parent ends.
 */
bool dependencies_resolve(struct db *db, struct job *job);

/*
 * Ends those of these jobs that a failed parent has doomed, and a page of those that were to run
 * after them in turn.  Returns the jobs for the caller to move; it frees only the array.
 */
GPtrArray *dependencies_cancel_doomed(struct db *db, const GArray *ids);
