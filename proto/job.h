/* The states, outcomes and options of a job, as every program knows them. */
#pragma once

#include "proto/field.h"
#include "proto/scan.h"

/* In a worker's hello, this says that it knows the options with JOB_FIELD_SINCE_0_2. */
#define WORKER_REVISION 2

#define PARAMS_MAX (1 << 20)
#define STEP_OUTPUT_MAX (1 << 20)
#define STDOUT_TAIL (64 << 10)
#define STDERR_TAIL (16 << 10)
#define OUTPUT_MAX (64 << 20)
#define LOCK_PATH_MAX 2000   /* PostgreSQL's indexes take no more */
#define AFTER_TAG_MAX 100000 /* jobs that one --after-tag may stand for */

/* A job must fit into a message together with all that is added to it on its way to a worker. */
#define JOB_BYTES_MAX (MESSAGE_MAX / 4 * 3)
#define JOB_VALUES_MAX (VALUES_MAX / 10 * 9)
#define JOB_CONTAINERS_MAX (CONTAINERS_MAX / 10 * 9)

/* What an HTTP method and the name of a header are made of. */
#define HTTP_TOKEN_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "!#$%&'*+-.^_`|~"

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
	OUTCOME_SUSPENDED,
	OUTCOMES
};

/*
 * The flags on a row of job_fields.  They are all that the rest of Drover, the SQL function
 * drover.submit() included, needs to know of an option that it does not use itself.
 */
enum job_field_flag {
	/* The worker is sent it in job.run. */
	JOB_FIELD_TO_WORKER = FIELD_FIRST_OWN_FLAG,
	/*
	 * It cannot make a task run other code.  Any option that goes to the worker without this
	 * flag needs allow-shell-jobs, so forgetting the flag refuses a job and opens nothing.
	 */
	JOB_FIELD_HARMLESS = FIELD_FIRST_OWN_FLAG << 1,
	/* It is stored in a column of the job table, and not in the spec's text. */
	JOB_FIELD_IS_COLUMN = FIELD_FIRST_OWN_FLAG << 2,
	/* In a [task], it is applied by the host that runs the job, and not at admission. */
	JOB_FIELD_FROM_TASK_HOST = FIELD_FIRST_OWN_FLAG << 3,
	JOB_FIELD_NOT_IN_TASK = FIELD_FIRST_OWN_FLAG << 4,  /* a [task] cannot set it */
	JOB_FIELD_HTTP_ONLY = FIELD_FIRST_OWN_FLAG << 5,    /* it needs url */
	JOB_FIELD_PROCESS_ONLY = FIELD_FIRST_OWN_FLAG << 6, /* it does not go with url */
	JOB_FIELD_NEEDS_NAME = FIELD_FIRST_OWN_FLAG << 7,   /* it needs name or task */
	/* job_command() shows it, so a list of the job's options leaves it out. */
	JOB_FIELD_IN_COMMAND = FIELD_FIRST_OWN_FLAG << 8,
	/* It changes how a task runs, so a submit cannot give it to one that has a user. */
	JOB_FIELD_HOW_IT_RUNS = FIELD_FIRST_OWN_FLAG << 16,
	JOB_FIELD_TREE_LIMIT = FIELD_FIRST_OWN_FLAG << 17, /* only a keeper can enforce it */
	/* It touches no other job, so a job of another user may give it to a child. */
	JOB_FIELD_SELF_CONTAINED = FIELD_FIRST_OWN_FLAG << 18,

	/*
	 * It depends on whether the job has started, which a claim ahead leaves open for a moment.
	 */
	JOB_FIELD_NOT_AHEAD = FIELD_FIRST_OWN_FLAG << 19,

	/* The exclusive groups: a job has at most one option from each. */
	JOB_FIELD_GROUP_ACTION = FIELD_FIRST_OWN_FLAG << 9, /* what it runs */
	JOB_FIELD_GROUP_START = FIELD_FIRST_OWN_FLAG << 10, /* when it may start */
	JOB_FIELD_GROUP_LOCK = FIELD_FIRST_OWN_FLAG << 11,  /* which lock it takes */
	JOB_FIELD_GROUPS = JOB_FIELD_GROUP_ACTION | JOB_FIELD_GROUP_START | JOB_FIELD_GROUP_LOCK,

	/*
	 * Release 0.1 would ignore it, so a job that has it stays out of the claims of such a
	 * supervisor, and of such a worker if the option goes to the worker.
	 */
	JOB_FIELD_SINCE_0_2 = FIELD_FIRST_OWN_FLAG << 12,
};

extern const char *const job_state_names[];
extern const char *const outcome_names[];
extern const struct field job_fields[];

static inline bool
state_is_final(enum job_state state)
{
	return state >= JOB_COMPLETED;
}

/* Whether the key is an option of a job, and has one of these flags. */
bool job_field_has(const char *key, unsigned flag);

/* Copies the options that have one of these flags, and shares their values. */
void job_copy_fields(json_t *to, const json_t *from, unsigned flag);

/* The first option in the spec that has one of these flags, or NULL. */
const struct field *job_find_field(const json_t *spec, unsigned flag);

/* Whether a job with this option runs only on a worker with allow-shell-jobs. */
bool job_field_needs_shell(const struct field *f);

/* Whether the spec has an option that a worker of release 0.1 would ignore. */
bool job_needs_new_worker(const json_t *spec);

/* Checks that the options together make a valid job.  Run fields_check() first. */
bool job_check(const json_t *spec, GError **err);

/* The part of it that refuses a job that would not fit into a message. */
bool job_check_size(const json_t *spec, GError **err);

/* Whether the spec already has an option from the exclusive group of this key. */
bool job_has_rival(const json_t *spec, const char *key);

/* Returns the name given, or else that of the task, the program or the URL's host. */
char *job_name(const json_t *spec);

/* The first element of argv, or NULL. */
const char *job_program(const json_t *spec);

/* The task that the job runs, or NULL for a program, a shell command or a URL. */
const char *job_task(const json_t *spec);

/* Whether only a worker with allow-shell-jobs may run the job. */
bool job_needs_shell(const json_t *spec);

/* Returns a copy without environment values, header values, URL credentials and query. */
json_t *job_redact(const json_t *spec);

/* Returns what the job runs, on one line and redacted, but not escaped. */
char *job_command(const json_t *spec);

/* Returns as much of job_command() as the audit log keeps, in valid UTF-8. */
char *job_command_start(const json_t *spec);
