/* A job's row in the store: reading it into a struct, and writing its changes back. */
#pragma once

#include "proto/job.h"
#include "supervisord/store/db.h"
#include "supervisord/store/lane.h"

/* For requested_outcome.  Success is never requested, so its value can stand for none. */
#define NO_OUTCOME OUTCOME_SUCCEEDED

/* Times are by the store's clock, and 0 if unset. */
struct job {
	int64_t id;
	const char *name;
	struct lane lane;
	int64_t priority;
	const char *lock;      /* or NULL */
	const char *key;       /* for idempotency, or NULL */
	const char *schedule;  /* or NULL */
	const char *spec_text; /* NULL if the row was read with {{job_columns_no_spec}} */
	int64_t created_at;
	int64_t attempt;    /* the number of the latest attempt */
	const char *ran_on; /* the host of that attempt */
	int64_t parent;	    /* the job whose child it is, or 0 */

	/* What jobs_write() stores. */
	enum job_state state;
	enum outcome requested_outcome; /* how the running attempt is to end */
	bool waits_for_parents;		/* it is blocked on other jobs, and not yet on its lock */
	bool run_at_is_fixed; /* run_at is a time of day, which a step of the clock does not move */
	int64_t turn;	      /* its place among jobs of its priority */
	int64_t run_at, finished_at;
	int64_t started_at; /* unset again by a retry; while set, the job holds its lock */
	int64_t failures, stalls;
	const char *gate; /* JSON: see jobs/suspension.h */
	const char *error;

	/* The row as it was read or last written.  jobs_write() requires that it is still so. */
	enum job_state stored_state;
	enum outcome stored_requested_outcome;
	bool missed; /* jobs_write() found that the row had changed, and did not write it */

	json_t *spec;	       /* cached by job_spec() */
	char *large_spec_text; /* spec_text, if that is not in the struct's own allocation */
};

/* Whether it was claimed ahead, and is not yet known to have begun; see dispatch/look_ahead.c. */
static inline bool
job_is_ahead(const struct job *job)
{
	return job->state == JOB_RUNNING && !job->started_at;
}

static inline enum job_state
job_shown_state(const struct job *job)
{
	return job_is_ahead(job) ? JOB_WAITING : job->state;
}

/* Makes such a job what users are shown: one that waits.  It must not be written afterwards. */
void job_hide_claim(struct job *job);

/* In the order of {{job_columns}}. */
enum job_column {
	COLUMN_ID,
	COLUMN_NAME,
	COLUMN_QUEUE,
	COLUMN_HOST,
	COLUMN_NEED,
	COLUMN_PRIORITY,
	COLUMN_LOCK,
	COLUMN_KEY,
	COLUMN_SCHEDULE,
	COLUMN_CREATED_AT,
	COLUMN_ATTEMPT,
	COLUMN_RAN_ON,
	COLUMN_PARENT,
	COLUMN_STATE,
	COLUMN_REQUESTED_OUTCOME,
	COLUMN_WAITS_FOR_PARENTS,
	COLUMN_RUN_AT_IS_FIXED,
	COLUMN_TURN,
	COLUMN_RUN_AT,
	COLUMN_FINISHED_AT,
	COLUMN_STARTED_AT,
	COLUMN_FAILURES,
	COLUMN_STALLS,
	COLUMN_GATE,
	COLUMN_ERROR,
	COLUMN_SPEC,
	JOB_COLUMNS
};

/* Makes a job from those cells, with its strings in one allocation. */
struct job *job_from_row(const struct cell *column);
void job_free(struct job *job);

/* Returns the job's spec, with its name.  The map is empty if the stored text cannot be read. */
json_t *job_spec(struct job *job);

/*
 * The payload of a job is what only its worker needs: its params, its input, its command and so on.
 * If the spec is over LARGE_SPEC bytes, the functions below read it without those.  A claim reads
 * the payload too, and drops it when it has been sent.
 */
#define LARGE_SPEC 4096 /* as in the statement small_spec */
void job_read_payload(struct db *db, struct job *job);
void job_drop_payload(struct job *job);

/* Runs a statement that selects {{job_columns}}.  The caller frees the array. */
GPtrArray *jobs_fetch(struct db *db, const char *name, const struct cell *args);

/* What these return is freed when the transaction ends. */
GPtrArray *jobs_query(struct db *db, const char *name, const struct cell *args);
struct job *job_query(struct db *db, const char *name, const struct cell *args); /* or NULL */
struct job *job_read(struct db *db, int64_t id); /* NULL if there is none */
const GArray *job_ids(struct db *db, struct job **jobs, size_t n);

/* Locks the row.  NULL if there is none, or, with *busy set, if someone else has it locked. */
struct job *job_read_for_update(struct db *db, int64_t id, bool *busy);

/* Locks the row of a job that is running this attempt.  Otherwise sets *busy or the error. */
struct job *job_read_running(struct db *db, int64_t id, int64_t attempt, bool *busy, GError **err);

/* Sets the error for an unknown id, and returns false. */
bool no_such_job(int64_t id, GError **err);

/* Starts the next attempt of waiting jobs, whose rows the caller has locked.  at is 0 if ahead. */
void jobs_start(
    struct db *db, const GPtrArray *list, const char *node, const char *host, int64_t at);

/* Moves a job, whose row the caller has locked, to the lane with this need. */
void job_set_need(struct db *db, struct job *job, const char *need);

/* Updates the rows and the tally.  The other effects of a change of state are up to jobs/. */
void jobs_write(struct db *db, struct job **jobs, size_t n);

/* Those of the jobs whose rows could be locked, without specs.  The caller frees only the table. */
GHashTable *jobs_lock_by_id(struct db *db, const GArray *ids);
