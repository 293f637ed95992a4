/* What the end of an attempt does to its job.  Pure: both stores, and every cause, come here. */
#pragma once

#include "lib/base/clock.h"
#include "supervisord/store/job.h"

#define BACKOFF_MAX HOUR
#define RETRY_AFTER_MAX DAY

struct policy {
	int64_t max_attempts, max_stalled;
	bool at_most_once;
	bool fixed;
	int64_t delay;
	double jitter;
};

struct ending {
	enum outcome outcome;
	bool started;
	int64_t retry_after; /* asked for by an HTTP server */
	const char *error;
	double chance; /* 0 to 1, for the jitter */
};

/* job_fields' defaults. */
const json_t *job_defaults(void);
struct policy policy_of(const json_t *spec);

/* Moves a running job on.  Returns the outcome to record, in which the job's wish has a say. */
enum outcome transition(
    struct job *job, const struct policy *policy, const struct ending *end, int64_t now);

/* The state of a job that waits for no other job. */
enum job_state state_when_free(const struct job *job, int64_t now);
