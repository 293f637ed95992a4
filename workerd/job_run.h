/*
 * The supervisor's job.run message, which asks for one attempt of a job.  The keys that several
 * modules need are read into a struct here.  A key that only one kind of job uses is read once,
 * from the message, by the module that applies it.
 */
#pragma once

#include "lib/base/value.h"

struct job_run {
	json_t *message; /* owns all that the pointers below refer to */
	int64_t id, attempt;
	int64_t timeout_ms;    /* 0 for none */
	int64_t kill_grace_ms; /* between TERM and KILL */

	/* What to run.  Those that the job does not have are NULL. */
	const char *url, *shell, *task;
	const json_t *argv;
	const char *run_as; /* the task has this user, so the launcher runs it */
};

/* The struct holds a reference to the message until job_run_clear(). */
struct job_run job_run_parse(json_t *message);

/* Releases the message.  The numbers stay valid. */
void job_run_clear(struct job_run *job);
