/*
 * A followup is a row that says what is still to be done about a job, and from when.  A transaction
 * leaves one for a timeout, for a row that another host has locked, and for work that is too much
 * for one transaction.  The SQL functions leave them too.  jobs/follow_up.h works through them.
 *
 * Unlike rechecks, they are unknown to release 0.1, which would remove them without acting.
 */
#pragma once

#include "supervisord/store/job.h"

/* The numbers are stored. */
enum followup_action {
	FOLLOWUP_MOVED,	   /* SQL has cancelled or retried it; see to the consequences */
	FOLLOWUP_COUNT,	   /* count it in its parent's set of children */
	FOLLOWUP_WAKE,	   /* what it waits for may have come */
	FOLLOWUP_TIME_OUT, /* its await or gate has had its time */
	FOLLOWUP_CANCEL,   /* its parent was cancelled */
	FOLLOWUP_REVIVE,   /* retry --dependents has chosen it */
	FOLLOWUP_EXPIRE,   /* it has had the time of --expires */
	FOLLOWUP_ACTIONS
};

#define AT_ONCE 0 /* as a time when one is due */

struct followup {
	int64_t job, attempt; /* the job's attempt when this was left */
	enum followup_action action;
};

void followup_add(struct db *db, struct followup followup, int64_t due_at);

/* One for each of these jobs, due at once and in the order of their ids. */
void followups_add(struct db *db, const GArray *ids, enum followup_action action);

/* Removes the first that are due from the store, and returns them.  The transaction owns them. */
const GArray *followups_pop(struct db *db, int64_t most);
