/* A job at the store's door, and what became of it. */
#pragma once

#include "supervisord/store/job.h"

/* In the order of the checks.  drover.admit() in PostgreSQL gives the same numbers. */
enum admit_result {
	ADMIT_OK,
	ADMIT_DUPLICATE,
	ADMIT_NO_PARENT,
	ADMIT_MAX_WAITING,
	ADMIT_MAX_PENDING,
	ADMIT_LOCK_IN_USE,
	ADMIT_BUSY, /* another transaction is deciding the same; ask again */
};

struct new_job {
	const char *name;
	struct lane lane;
	enum job_state state; /* the state to store; then that of the job in id */
	int64_t priority, run_at;
	bool run_at_is_fixed;
	const char *lock, *key, *schedule, *user, *spec_text;

	const char *after; /* a JSON array of ids, or NULL */
	int64_t max_waiting, max_pending;
	bool reject_if_locked; /* refuse it if an unfinished job has its lock */
	bool dry_run;

	enum admit_result result;
	int64_t id;    /* the new job, or the one that the verdict is about */
	int64_t count; /* of the jobs that reach a limit */
};

/* Decides and stores them, in order. */
void db_admit(struct db *db, struct new_job **entries, size_t n);

/* Whether nothing can stand in its way. */
bool new_job_is_unconditional(const struct new_job *e);

/* The cells of a new row, as job_add and drover.admit() take them. */
#define NEW_JOB_CELLS(db, e) \
	TEXT((e)->name), TEXT((e)->lane.queue), TEXT((e)->lane.host), TEXT((e)->lane.need), \
	    TEXT(job_state_names[(e)->state]), INT((e)->after != NULL), INT((e)->priority), \
	    INT((e)->run_at), INT((e)->run_at_is_fixed), TEXT((e)->lock), TEXT((e)->key), \
	    TEXT((e)->schedule), TEXT((e)->user), TEXT((e)->spec_text), INT((db)->now)
