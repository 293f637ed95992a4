/* Making jobs: for clients, for schedules and for jobs that failed. */
#pragma once

#include "supervisord/store/new_job.h"

struct admission {
	struct new_job row; /* has the verdict, the id and the state afterwards */
	json_t *spec;	    /* with this host's defaults */
	const struct peer *who;
	char *need, *lock, *spec_text, *after;
};

/*
 * Readies a job from checked job_fields, to which it adds the task's and this host's defaults.  It
 * may also have "schedule" (a name) and "tick" (RFC 3339), which are kept.  Any thread may call it,
 * but a lock_path is resolved on the file system.  who may be NULL.  Clear it even after a failure.
 */
bool admission_init(
    struct admission *a, const json_t *fields, const struct peer *who, GError **err);
void admission_clear(struct admission *a);

/* Stores those that may be stored, with their audit lines.  One with ADMIT_BUSY left no trace. */
void admit(struct db *db, struct admission **list, size_t n);

/* submit's result; or NULL, with the error, if it was refused. */
json_t *admission_answer(struct db *db, const struct admission *a, GError **err);

/*
 * Fails if the shell guard refuses it.  Otherwise *warning is set if no worker serves it.  *roster
 * starts as NULL, and keeps what had to be read for the next call; the caller frees it.
 */
bool admission_guard(
    struct db *db, const struct admission *a, json_t **roster, char **warning, GError **err);

/* Submits a task that reports a failure; it will not report its own.  Takes params. */
void submit_on_failure(struct db *db, const char *task, json_t *params);

/* The message for a lock that this job stands in the way of. */
bool lock_conflict(struct db *db, const char *lock, int64_t holder, GError **err);
