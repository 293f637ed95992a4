/* Adding jobs to the store, subject to the conditions that depend on other jobs. */
#pragma once

#include "supervisord/store/job.h"

/* Jobs under --max-waiting or --max-pending are counted at least this far, for the audit log. */
#define LIMIT_COUNT_MAX 1000

/* In the order of the checks.  drover.admit() in PostgreSQL returns the same numbers. */
enum admit_result {
	ADMIT_OK,
	ADMIT_DUPLICATE,
	ADMIT_NO_PARENT,
	ADMIT_MAX_WAITING,
	ADMIT_MAX_PENDING,
	ADMIT_LOCK_IN_USE,
	ADMIT_BUSY, /* another transaction is deciding about the same key or limit; try again */
	ADMIT_DEBOUNCED, /* see jobs/debounce.h */
	ADMIT_REFUSED,	 /* by jobs/, before the store was asked */
};

struct new_job {
	const char *name;
	struct lane lane;
	enum job_state state; /* the state to store; afterwards, the state of the job in id */
	int64_t priority, run_at;
	bool run_at_is_fixed;
	const char *group, *lock, *key, *schedule, *user, *spec_text;

	const char *after; /* a JSON array of ids, or NULL */
	int64_t max_waiting, max_pending;
	bool reject_if_locked; /* refuse it if an unfinished job has its lock */
	bool dry_run;

	/* Set by db_admit(). */
	enum admit_result result;
	int64_t id;    /* the new job, or the one that caused the refusal */
	int64_t count; /* how many jobs count against the limit that was reached */
};

/* Checks each job and stores it if it passes, in order. */
void db_admit(struct db *db, struct new_job **jobs, size_t n);

/* Whether the job has no condition to check, so that it is sure to be stored. */
bool new_job_is_unconditional(const struct new_job *job);

/* What reading a waiting job would give, if this transaction added it and it has no parent. */
struct job *job_from_new(const struct db *db, const struct new_job *job);

/* The cells of a new row, as jobs_add and drover.admit() take them. */
#define NEW_JOB_CELLS(db, job) \
	TEXT((job)->name), TEXT((job)->lane.queue), TEXT((job)->lane.host), \
	    TEXT((job)->lane.need), TEXT(job_state_names[(job)->state]), \
	    INT((job)->after != NULL), INT((job)->priority), INT((job)->run_at), \
	    INT((job)->run_at_is_fixed), TEXT((job)->lock), TEXT((job)->key), \
	    TEXT((job)->schedule), TEXT((job)->user), TEXT((job)->spec_text), INT((db)->now)
