/* Jobs that wait for other jobs, their parents: --after. */
#pragma once

#include "supervisord/store/job.h"

/*
 * Looks at the parents of jobs whose rows the caller has locked, and which are in the order of ids.
 * If all of a job's have completed, or one has failed (with --always: if all have ended), it
 * changes the job in memory.  Otherwise it arranges for the job to be looked at again when a parent
 * ends. Returns the changed jobs for the caller to move; it frees only the array.
 */
GPtrArray *dependencies_resolve(struct db *db, const GPtrArray *jobs);

/*
 * Ends those of these jobs that have a failed parent, and a page of those that were to run
 * after them in turn.  Returns the jobs for the caller to move; it frees only the array.
 */
GPtrArray *dependencies_cancel_after_failed(struct db *db, const GArray *ids);
