/*
 * Changing jobs' states.  Whatever follows from a change happens in the same transaction: a lock
 * passes to the next job, dependents are freed or cancelled, a child is counted, and an
 * --on-failure job is submitted.  Waking a parent and cancelling children are left as followups. So
 * every change of state, but for a claim's and a debounce's, must go through here.
 */
#pragma once

#include "supervisord/store/job.h"

/* Stores the jobs as they now are in memory, and then calls jobs_moved(). */
void jobs_move(struct db *db, struct job **jobs, size_t n);

/* Sees to the consequences of a jobs_write().  It passes over jobs whose rows were not written. */
void jobs_moved(struct db *db, struct job **jobs, size_t n);

/* Moves those of these jobs that need not wait for their parents; see dependencies_resolve(). */
void jobs_check_parents(struct db *db, const GPtrArray *jobs);

/*
 * Works through a page of the notes of recheck.h, and returns by how many they have become fewer.
 * Sets NEWS_HOUSEKEEPING if some are left.
 */
size_t rechecks_run(struct db *db);

/* The hook is called in the transaction that makes a schedule's job final.  Set it at the start. */
typedef void final_hook(struct db *db, struct job *job);
void jobs_set_schedule_hook(final_hook *hook);
