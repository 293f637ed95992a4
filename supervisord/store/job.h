/* A job's row. */
#pragma once

#include "proto/job.h"
#include "supervisord/store/db.h"

#define NO_OUTCOME OUTCOME_SUCCEEDED

/* The jobs of one lane can all be run by the same workers, so a claim skips none. */
struct lane {
	const char *queue;
	const char *host; /* "" for any */
	const char *need; /* "http", "shell", "task:NAME", or "shell:NAME" for a guarded task */
};

/* Times are by the store's clock, and 0 if unset. */
struct job {
	int64_t id;
	const char *name;
	struct lane lane;
	int64_t priority;
	const char *lock;      /* or NULL */
	const char *key;       /* for idempotency, or NULL */
	const char *schedule;  /* or NULL */
	const char *spec_text; /* NULL from {{job_columns_no_spec}} */
	int64_t created_at;
	int64_t attempt; /* the latest one's number */
	const char *ran_on;

	/* What jobs_write() stores. */
	enum job_state state;
	enum outcome requested_outcome; /* how the running attempt is to end */
	bool waits_for_parents;		/* it is blocked on other jobs, and not yet on its lock */
	bool run_at_is_fixed; /* run_at is a time of day, which a step of the clock does not move */
	int64_t turn;	      /* its place among jobs of its priority */
	int64_t run_at, finished_at;
	int64_t started_at; /* unset again by a retry; while set, the job holds its lock */
	int64_t failures, stalls;
	const char *gate; /* JSON: {name, message} */
	const char *error;

	/* As it was read or last written. */
	enum job_state stored_state;
	enum outcome stored_requested_outcome;
	bool missed; /* jobs_write() found the row changed, and left it */

	json_t *spec;
};

/* From {{job_columns}}, JOB_COLUMNS of them, in one allocation. */
#define JOB_COLUMNS 25
struct job *job_from_row(const struct cell *column);
void job_free(struct job *job);

/* The job's fields as submitted, with its name.  Empty if they cannot be read. */
json_t *job_spec(struct job *job);

GPtrArray *jobs_fetch(struct db *db, const char *name, const struct cell *args);

/* What these give belongs to the transaction. */
GPtrArray *jobs_query(struct db *db, const char *name, const struct cell *args);
struct job *job_query(struct db *db, const char *name, const struct cell *args); /* or NULL */
struct job *job_read(struct db *db, int64_t id); /* NULL if there is none */

/* Locks the row.  NULL if there is none, or, with *busy set, if someone else has it locked. */
struct job *job_read_for_update(struct db *db, int64_t id, bool *busy);

bool no_such_job(int64_t id, GError **err);

/* Makes waiting jobs, whose rows the caller holds, run their next attempt. */
void jobs_start(struct db *db, struct job **jobs, size_t n, const char *node, const char *host);

/* A change of state has consequences: follow this with jobs_moved() of queue/move.h. */
void jobs_write(struct db *db, struct job **jobs, size_t n);
