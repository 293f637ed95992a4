/* A job's next state.  These change only the struct, so one set of rules serves both stores. */
#pragma once

#include "lib/base/clock.h"
#include "supervisord/store/job.h"

#define BACKOFF_MAX HOUR
#define RETRY_AFTER_MAX DAY

struct retry_policy {
	int64_t max_attempts, max_stalled;
	bool at_most_once;
	bool hold; /* it is paused instead of going dead */
	bool fixed;
	int64_t delay;
	double jitter;
};

struct ending {
	enum outcome outcome;
	bool started;
	int64_t retry_after; /* asked for by a worker, or by an HTTP server */
	int64_t resume_at;   /* if it is suspended: until then, or with 0 until it is woken */
	const char *error;
	double chance; /* 0 to 1, for the jitter */
};

/* job_fields' defaults. */
const json_t *job_defaults(void);
struct retry_policy retry_policy_of(const json_t *spec);

/* Gives a running job its next state.  Returns the attempt's outcome, or the one requested. */
enum outcome transition(
    struct job *job, const struct retry_policy *policy, const struct ending *end, int64_t now);

/* The state of a job that waits for no other job. */
enum job_state state_when_free(const struct job *job, int64_t now);

/* Makes a job that is not running final. */
void job_end(struct job *job, enum job_state state, const char *error, int64_t now);

/* Ends a job as cancelled or, if it is running, asks for that outcome. */
void job_cancel(struct job *job, const char *error, int64_t now);
