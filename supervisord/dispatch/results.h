/* Getting attempts' results from the loop into the store. */
#pragma once

#include "supervisord/jobs/finish.h"
#include "supervisord/pool/leftovers.h"

/* From the keys of a worker's job.done, from which the result borrows. */
struct attempt_id report_attempt_id(const json_t *report);
struct result report_result(const json_t *report);

struct pending_result {
	struct attempt_id id;
	struct result result;
	struct job *job;	      /* as it was claimed, which saves a read; or NULL */
	struct request *req;	      /* answered last; or NULL */
	void (*on_stored)(void *arg); /* or NULL */
	void *arg;
	bool only_for_handler; /* a worker of another user sent it, for a job not yet read */
};

/*
 * Stores a result, however long the store is away.  What it points to must last until then.  A
 * result for an attempt that the store knows to be over changes nothing.
 */
void result_store(const struct pending_result *pending);

/* The same for a job that was claimed ahead and never began. */
void unclaim_store(int64_t job, void (*on_stored)(void *arg), void *arg);

/* For a job.done from which values that are not JSON were left out: it cannot be a success. */
void report_mark_unreadable(json_t *report, const GError *why);
