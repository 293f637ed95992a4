/* Storing how attempts ended, and moving their jobs on. */
#pragma once

#include "supervisord/jobs/transition.h"

struct optional_int {
	bool is_set;
	int64_t value;
};

/* What a job wrote to one stream. */
struct output {
	bool is_known;	  /* not if no worker lived to say */
	int64_t total;	  /* in bytes */
	const char *tail; /* the last of them, which the store keeps; or NULL */
	size_t tail_length;
};

/* How an attempt ended.  It borrows all that it points to. */
struct result {
	struct ending end;
	int64_t duration; /* negative if it is not known */
	struct optional_int exit_code, signal, http_status;
	struct optional_int cpu_ms, peak_memory;
	const char *run_as; /* NULL unless the file gave it a user */
	struct output out, err;
	const json_t *value; /* what a handler returned, or NULL */
};

/* One result on its way through one transaction. */
struct finish {
	struct job job; /* a copy, since a rollback must leave the caller's as it was */
	const struct result *result;
	const char *host; /* where the attempt ran */

	/*
	 * Set by attempts_finish().  If job.missed is set, the row had changed and nothing was
	 * stored.
	 */
	enum outcome outcome;
	const char *error;
};

/*
 * How alert/, which is above, hears of each attempt of a job with --mail-to.  Set it at the start.
 */
void attempts_set_mail_hook(void (*hook)(struct db *db, struct finish *f));

struct finish finish_init(struct job *job, const struct result *result, const char *host);
void attempts_finish(struct db *db, struct finish *list, size_t n);

/* Ends the attempts of running jobs for which there is no result.  The caller holds their rows. */
void attempts_abandon(struct db *db, GPtrArray *jobs, enum outcome outcome, const char *error);
