/* Changes of state, and all that follows from them in the same transaction. */
#pragma once

#include "supervisord/store/job.h"

#define RECHECK_PAGE 200

/* jobs_write() and then jobs_moved(), which passes over the jobs that were missed. */
void jobs_move(struct db *db, struct job **jobs, size_t n);
void jobs_moved(struct db *db, struct job **jobs, size_t n);

/* Makes a job that is not running final, in memory. */
void job_end(struct db *db, struct job *job, enum job_state state, const char *error);

/* Tells whoever must act on a job that has come into this state. */
void job_announce(
    struct db *db, const struct lane *lane, enum job_state state, int64_t priority, int64_t turn);

/* Sees that the lock is with its holder, or else with the first in line, or else is free. */
void lock_settle(struct db *db, const char *lock);

/* Frees or cancels a job that waits for others, if it is time.  The caller holds its row. */
void after_settle(struct db *db, struct job *job);

/* For what cannot be settled without waiting: a job or a lock.  The other is 0 or NULL. */
void recheck_later(struct db *db, int64_t id, const char *lock);

/* Does some of what was left, and returns by how much that shrank.  NEWS_HOUSEKEEPING if more is
 * left. */
size_t rechecks_run(struct db *db);
