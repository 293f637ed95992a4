/* What a job is, to all three programs: its states, its outcomes and its fields. */
#pragma once

#include "proto/field.h"

#define PARAMS_MAX (1 << 20)
#define STEP_OUTPUT_MAX (1 << 20)
#define STDOUT_TAIL (64 << 10)
#define STDERR_TAIL (16 << 10)
#define OUTPUT_MAX (64 << 20)

/* A worker that takes every queue leaves these to the workers that name them. */
#define SMOKE_QUEUE_PREFIX "drover-smoke-"

enum job_state {
	JOB_BLOCKED,
	JOB_DELAYED,
	JOB_WAITING,
	JOB_RUNNING,
	JOB_PAUSED,
	JOB_COMPLETED,
	JOB_DEAD,
	JOB_CANCELLED,
	JOB_STATES
};

enum outcome {
	OUTCOME_SUCCEEDED,
	OUTCOME_FAILED,
	OUTCOME_TIMED_OUT,
	OUTCOME_UNRECOVERABLE,
	OUTCOME_STALLED,
	OUTCOME_INTERRUPTED,
	OUTCOME_EVICTED,
	OUTCOME_PAUSED,
	OUTCOME_CANCELLED,
	OUTCOMES
};

extern const char *const job_state_names[];
extern const char *const outcome_names[];
extern const struct field job_fields[];

static inline bool
state_is_final(enum job_state state)
{
	return state >= JOB_COMPLETED;
}

/* What no single field can tell: whether they make one job.  Run fields_check() first. */
bool job_check(const json_t *spec, GError **err);

/* Whether it already says, in one way or another, what this key would. */
bool job_has_rival(const json_t *spec, const char *key);

/* The name given, else the task's, the program's or the URL's host. */
char *job_name(const json_t *spec);

/* The task that it runs, or NULL for a program, a shell command or a URL. */
const char *job_task(const json_t *spec);

/* Whether only a worker with allow-shell-jobs may run it. */
bool job_needs_shell(const json_t *spec);

/* A copy that may be shown: no environment or header values, URL credentials or query. */
json_t *job_redact(const json_t *spec);
char *url_redact(const char *url);

/* What it runs, on one line and redacted, but not escaped. */
char *job_command(const json_t *spec);
char *job_command_start(const json_t *spec); /* as much as the audit log keeps, in valid UTF-8 */
