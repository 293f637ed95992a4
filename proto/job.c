/*
 * The table of a job's options.  One row gives an option its flag and help in droverctl, its key
 * in a [task], a batch, a schedule and the protocol, and its checks, those of drover.submit() in
 * PostgreSQL included (see generate_sql.c).
 */
#include <string.h>

#include "lib/base/mail.h"
#include "proto/job.h"

#define COUNT .min = 1, .max = INT32_MAX
#define CHOICES(...) .choices = ((const char *const[]){ __VA_ARGS__, NULL })

const char *const job_state_names[] = { "blocked", "delayed", "waiting", "running", "paused",
	"completed", "dead", "cancelled", NULL };

const char *const outcome_names[] = { "succeeded", "failed", "timed_out", "unrecoverable",
	"stalled", "interrupted", "evicted", "paused", "cancelled", "suspended", NULL };

/* Short names for the flags, so that the rows stay readable. */
#define TO_WORKER JOB_FIELD_TO_WORKER
#define TO_WORKER_HARMLESS (JOB_FIELD_TO_WORKER | JOB_FIELD_HARMLESS)
#define COLUMN JOB_FIELD_IS_COLUMN
#define NOT_IN_TASK JOB_FIELD_NOT_IN_TASK
#define ACTION (JOB_FIELD_GROUP_ACTION | JOB_FIELD_IN_COMMAND | NOT_IN_TASK)
#define HTTP_OPTION (JOB_FIELD_HTTP_ONLY | TO_WORKER_HARMLESS | NOT_IN_TASK)
#define PROCESS_OPTION (JOB_FIELD_PROCESS_ONLY | TO_WORKER)
#define OWN JOB_FIELD_SELF_CONTAINED
#define RUN_OPTION (PROCESS_OPTION | JOB_FIELD_HOW_IT_RUNS)
#define TREE_LIMIT (RUN_OPTION | JOB_FIELD_HARMLESS | JOB_FIELD_TREE_LIMIT | JOB_FIELD_SINCE_0_2)

const struct field job_fields[] = {
	{ "name", FIELD_NAME, "NAME", "the job's name",
	    FIELD_NO_OPTION | COLUMN | TO_WORKER_HARMLESS | NOT_IN_TASK | JOB_FIELD_IN_COMMAND |
		OWN },
	{ "task", FIELD_NAME, "TASK", "run this task, under another name", ACTION | OWN },
	{ "argv", FIELD_TEXT, "ARG", "a program and its arguments",
	    FIELD_NO_OPTION | FIELD_LIST | ACTION | TO_WORKER },
	{ "shell", FIELD_TEXT, "COMMAND", "run this with /bin/sh -c", ACTION | TO_WORKER,
	    .min = 1 },
	{ "url", FIELD_TEXT, "URL", "make an HTTP request", ACTION | TO_WORKER_HARMLESS, .min = 1,
	    .max = 8192 },
	{ "method", FIELD_NAME, "METHOD", "its method: GET, or POST if it has a body",
	    HTTP_OPTION | JOB_FIELD_IN_COMMAND },
	{ "headers", FIELD_TEXT, "'K: V'", "a header to send", FIELD_LIST | HTTP_OPTION,
	    .max = 8192, .option = "header" },
	{ "body", FIELD_BYTES, "TEXT|@FILE", "the body to send", HTTP_OPTION, .max = PARAMS_MAX },
	{ "params", FIELD_JSON, "JSON", "given to the job on standard input",
	    TO_WORKER_HARMLESS | OWN, .max = PARAMS_MAX },
	{ "stdin", FIELD_BYTES, "TEXT", "given to a command in place of params",
	    FIELD_NO_OPTION | PROCESS_OPTION | JOB_FIELD_HARMLESS | OWN, .max = PARAMS_MAX },

	{ "queue", FIELD_NAME, "QUEUE", "the queue to wait in", COLUMN | OWN, .preset = "default" },
	{ "priority", FIELD_INT, "N", "lower runs first", COLUMN | OWN, .min = INT32_MIN,
	    .max = INT32_MAX, .preset = "0" },
	{ "group", FIELD_NAME, "KEY", "take turns with the queue's other groups",
	    JOB_FIELD_SINCE_0_2 | OWN },
	{ "tags", FIELD_NAME, "TAG", "a label to filter by", FIELD_LIST | OWN, .option = "tag" },
	{ "delay_ms", FIELD_DURATION, "D", "start no sooner than this from now",
	    JOB_FIELD_GROUP_START | OWN },
	{ "at", FIELD_TIME, "TIME", "start no sooner than this time",
	    JOB_FIELD_GROUP_START | NOT_IN_TASK | OWN,
	    .not_in_schedule = ": its expression says when it runs" },
	{ "expires_ms", FIELD_DURATION, "D", "cancel it if it has not started within this long",
	    JOB_FIELD_SINCE_0_2 | JOB_FIELD_NOT_AHEAD | OWN, .min = 1 },
	{ "host", FIELD_NAME, "NAME|any", "where it may run; here for commands and path locks",
	    COLUMN },
	{ "no_slot", FIELD_BOOL, NULL, "neither wait for a slot nor take one",
	    JOB_FIELD_SINCE_0_2 },
	{ "after", FIELD_INT, "ID", "run once this job has completed", FIELD_LIST | NOT_IN_TASK,
	    .min = 1, .max = INT64_MAX,
	    .not_in_schedule = ", which names jobs that run once; use --lock to take turns" },
	{ "after_tag", FIELD_NAME, "TAG", "run after each job that has this tag now" },
	{ "always", FIELD_BOOL, NULL, "run after those jobs however they end",
	    JOB_FIELD_SINCE_0_2 },

	{ "timeout_ms", FIELD_DURATION, "D|none", "end an attempt after this long", OWN, .min = 1,
	    .zero = "none" },
	{ "max_attempts", FIELD_INT, "N", "give up after this many failures", OWN, COUNT,
	    .preset = "3" },
	{ "max_stalled", FIELD_INT, "N", "give up after losing its worker this often", OWN, COUNT,
	    .preset = "5" },
	{ "at_most_once", FIELD_BOOL, NULL, "once started, never run it again",
	    TO_WORKER_HARMLESS | OWN | JOB_FIELD_NOT_AHEAD },
	{ "backoff_type", FIELD_CHOICE, "TYPE", "exponential or fixed", OWN,
	    CHOICES("exponential", "fixed"), .preset = "exponential" },
	{ "backoff_delay_ms", FIELD_DURATION, "D", "the wait after the first failure", OWN,
	    .preset = "1s" },
	{ "backoff_jitter", FIELD_REAL, "F", "add up to this fraction, at random", OWN, .max = 1,
	    .preset = "0.2" },
	{ "no_retry_on", FIELD_INT, "CODE,...", "give up at once after these exit codes",
	    FIELD_LIST | JOB_FIELD_PROCESS_ONLY | JOB_FIELD_SINCE_0_2 | OWN, .min = 1, .max = 255,
	    .commas = true },
	{ "on_failure", FIELD_NAME, "TASK", "submit this task if the job goes dead" },
	{ "mail_to", FIELD_TEXT, "ADDRESS", "mail each attempt's output there, if it has any",
	    JOB_FIELD_HOW_IT_RUNS | JOB_FIELD_SINCE_0_2, .min = 1, .max = MAIL_ADDRESSES_MAX },
	{ "mail_on", FIELD_CHOICE, "WHEN", "output, or failure to mail only what failed",
	    JOB_FIELD_HOW_IT_RUNS | JOB_FIELD_SINCE_0_2, CHOICES("output", "failure") },
	{ "hold_on_failure", FIELD_BOOL, NULL, "pause it, with its lock, instead of going dead",
	    JOB_FIELD_SINCE_0_2 },

	{ "max_waiting", FIELD_INT, "N", "add none if N of this name already wait",
	    JOB_FIELD_NEEDS_NAME | JOB_FIELD_NOT_AHEAD, COUNT },
	{ "max_pending", FIELD_INT, "N", "the same, counting running and paused jobs",
	    JOB_FIELD_NEEDS_NAME, COUNT },
	{ "on_full", FIELD_CHOICE, "ACTION", "coalesce or reject", CHOICES("coalesce", "reject"),
	    .preset = "coalesce" },
	{ "debounce_ms", FIELD_DURATION, "D", "start this long after the last such submit",
	    JOB_FIELD_GROUP_START | JOB_FIELD_NOT_AHEAD, .min = 1 },
	{ "debounce_key", FIELD_NAME, "KEY", "which submits those are; by default, of its name" },
	{ "idempotency_key", FIELD_NAME, "KEY", "add none if a job has this key", NOT_IN_TASK,
	    .not_in_schedule = ", which would make every tick but the first a duplicate; "
			       "no tick runs twice as it is" },
	{ "lock_path", FIELD_PATH, "DIR", "one job at a time in this directory",
	    JOB_FIELD_GROUP_LOCK },
	{ "lock", FIELD_NAME, "KEY", "one job at a time with this key", JOB_FIELD_GROUP_LOCK },
	{ "on_conflict", FIELD_CHOICE, "ACTION", "wait or reject", CHOICES("wait", "reject"),
	    .preset = "wait" },

	{ "cwd", FIELD_PATH, "DIR", "the directory to run in",
	    RUN_OPTION | JOB_FIELD_FROM_TASK_HOST },
	{ "env", FIELD_ENV, "K[=V]", "a variable to set, or to copy from here",
	    RUN_OPTION | JOB_FIELD_FROM_TASK_HOST },
	{ "env_file", FIELD_PATH, "FILE", "variables that the worker reads; never stored",
	    RUN_OPTION | JOB_FIELD_FROM_TASK_HOST },
	{ "max_memory", FIELD_SIZE, "SIZE", "the most memory for each of its processes",
	    RUN_OPTION | JOB_FIELD_HARMLESS, .min = 1 << 20 },
	{ "max_cpu_time_ms", FIELD_DURATION, "D", "the most CPU time for each of its processes",
	    RUN_OPTION | JOB_FIELD_HARMLESS, .min = 1 },
	{ "total_memory", FIELD_SIZE, "SIZE", "the most memory for all its processes together",
	    TREE_LIMIT, .min = 1 << 20 },
	{ "cpus", FIELD_REAL, "N", "the most cores that they may keep busy, such as 0.5",
	    TREE_LIMIT, .max = 10000 },
	{ "max_processes", FIELD_INT, "N", "the most processes and threads at one time", TREE_LIMIT,
	    .min = 1, .max = 4000000 },
	{ "leave_running", FIELD_BOOL, NULL, "let processes in the background outlive the job",
	    RUN_OPTION | JOB_FIELD_HARMLESS | JOB_FIELD_SINCE_0_2 },
	{ "nice", FIELD_INT, "N", "its scheduling priority", RUN_OPTION | JOB_FIELD_HARMLESS,
	    .min = -20, .max = 19 },
	{ 0 },
};

/* Returns the row of this key if it has one of the flags.  Other rows cost no comparison. */
static const struct field *
flagged_field(const char *key, unsigned flag)
{
	for (const struct field *f = job_fields; f->key; f++)
		if ((f->flags & flag) && *f->key == *key && strcmp(f->key, key) == 0)
			return f;
	return NULL;
}

bool
job_field_has(const char *key, unsigned flag)
{
	return flagged_field(key, flag) != NULL;
}

#define INITIAL_BIT(key) (1U << (*(key) & 31))

/* A spec has few of the many keys, so their first letters rule out most rows without a look-up. */
static unsigned
initials_of(const json_t *spec)
{
	json_t *map = (json_t *)spec;
	unsigned initials = 0;

	for (void *i = json_object_iter(map); i; i = json_object_iter_next(map, i))
		initials |= INITIAL_BIT(json_object_iter_key(i));
	return initials;
}

/* The first row from f on that has one of the flags, and whose key the spec has. */
static const struct field *
next_field(const struct field *f, const json_t *spec, unsigned flag)
{
	for (unsigned initials = initials_of(spec); f->key; f++)
		if ((f->flags & flag) && (initials & INITIAL_BIT(f->key)) &&
		    json_object_get(spec, f->key))
			return f;
	return NULL;
}

void
job_copy_fields(json_t *to, const json_t *from, unsigned flag)
{
	for (const struct field *f = job_fields; (f = next_field(f, from, flag)); f++)
		json_object_set_nocheck(to, f->key, json_object_get(from, f->key));
}

const struct field *
job_find_field(const json_t *spec, unsigned flag)
{
	return next_field(job_fields, spec, flag);
}

bool
job_field_needs_shell(const struct field *f)
{
	return (f->flags & TO_WORKER_HARMLESS) == TO_WORKER;
}

bool
job_has_rival(const json_t *spec, const char *key)
{
	const struct field *f = flagged_field(key, JOB_FIELD_GROUPS);

	return f && job_find_field(spec, f->flags & JOB_FIELD_GROUPS);
}

const char *
job_program(const json_t *spec)
{
	return json_string_value(json_array_get(json_object_get(spec, "argv"), 0));
}

const char *
job_task(const json_t *spec)
{
	if (job_find_field(spec, JOB_FIELD_GROUP_ACTION))
		return get_str(spec, "task");
	return get_str(spec, "name");
}

bool
job_needs_shell(const json_t *spec)
{
	for (const struct field *f = job_fields; f->key; f++)
		if (job_field_needs_shell(f) && json_object_get(spec, f->key))
			return true;
	return false;
}

bool
job_needs_new_worker(const json_t *spec)
{
	const unsigned both = JOB_FIELD_SINCE_0_2 | JOB_FIELD_TO_WORKER;

	for (const struct field *f = job_fields; f->key; f++)
		if ((f->flags & both) == both && json_object_get(spec, f->key))
			return true;
	return false;
}
