/* Storing how attempts ended. */
#pragma once

#include "supervisord/base/request.h"
#include "supervisord/jobs/transition.h"
#include "supervisord/pool/leftovers.h"

struct result {
	struct attempt_id id;
	struct ending end;
	int64_t duration;     /* negative if it is not known */
	const json_t *report; /* the worker's job.done, or NULL */
	struct job *job;      /* as it was claimed, if that is at hand; it saves a read */
};

struct result result_from_report(const json_t *report);

/*
 * Stores it, however long that takes, then calls stored and answers req; either may be NULL.  What
 * the result points to must last until then.  One for an attempt that is over changes nothing.
 */
void finish(const struct result *result, struct request *req, void (*stored)(void *), void *arg);

/* The same on the store thread, for jobs whose rows the caller holds. */
void finish_jobs(struct db *db, GPtrArray *jobs, enum outcome outcome, const char *error);
