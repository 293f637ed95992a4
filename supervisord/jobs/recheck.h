/*
 * Notes in the store that a blocked job or a lock must be looked at again.  A transaction leaves
 * one where it could not finish without waiting for another host's, and for the dependents of a job
 * that has ended.  rechecks_run() in move.h works through them.
 */
#pragma once

#include "supervisord/store/db.h"

#define RECHECK_PAGE 200

struct recheck {
	int64_t job;	  /* or 0 */
	const char *lock; /* or NULL */
};

void recheck_job_later(struct db *db, int64_t id);
void recheck_lock_later(struct db *db, const char *lock);

/* How many notes this thread has left so far. */
size_t rechecks_added(void);

/* Removes the oldest page from the store, and returns it.  It belongs to the transaction. */
const GArray *rechecks_pop(struct db *db);
