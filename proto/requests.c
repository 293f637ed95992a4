#include "proto/requests.h"
#include "lib/base/clock.h"
#include "proto/files/auditlog.h"
#include "proto/job.h"

#define NUMBER .min = 1, .max = INT64_MAX
#define OFFSET .flags = FIELD_NO_OPTION, .max = INT64_MAX
#define MESSAGE .max = 4096, .letter = 'm'
#define OPERAND (FIELD_NO_OPTION | FIELD_REQUIRED)

const struct field filter_fields[] = {
	{ "state", FIELD_CHOICE, "STATE", "only jobs in this state", FIELD_LIST,
	    .choices = job_state_names },
	{ "queue", FIELD_NAME, "QUEUE", "only jobs of this queue" },
	{ "name", FIELD_NAME, "NAME", "only jobs of this name" },
	{ "task", FIELD_NAME, "TASK", "only jobs of this task" },
	{ "tag", FIELD_NAME, "TAG", "only jobs with this tag" },
	{ "group", FIELD_NAME, "KEY", "only jobs of this group" },
	{ "parent", FIELD_INT, "ID", "only the children of this job", NUMBER },
	{ "error", FIELD_TEXT, "TEXT", "only jobs with this in their error or its cause", .min = 1,
	    .max = 4096 },
	{ "cause", FIELD_TEXT, "CAUSE", "only jobs with exactly this cause, as failures prints it",
	    .min = 1, .max = 4096 },
	{ "where", FIELD_TEXT, "PATH=VALUE", "only jobs with this value in their params",
	    FIELD_LIST, .max = 4096 },
	{ "since", FIELD_MOMENT, "WHEN", "only jobs submitted since: a duration, date or time" },
	{ "until", FIELD_MOMENT, "WHEN", "only jobs submitted before" },
	{ 0 },
};

const struct field id_fields[] = {
	{ "id", FIELD_INT, "ID", "the job", OPERAND, NUMBER },
	{ 0 },
};

const struct field ids_fields[] = {
	{ "id", FIELD_INT, "ID", "the job", FIELD_NO_OPTION, NUMBER },
	{ "ids", FIELD_INT, "ID", "the jobs", FIELD_NO_OPTION | FIELD_LIST, NUMBER },
	{ 0 },
};

const struct field dry_run_fields[] = {
	{ "dry_run", FIELD_BOOL, NULL, "say what would happen, and change nothing" },
	{ 0 },
};

const struct field list_fields[] = {
	{ "limit", FIELD_INT, "N", "how many to show; 0 for all", .max = INT64_MAX,
	    .preset = "20" },
	{ "cursor", FIELD_INT, "N", "the last page's \"next\"", FIELD_NO_OPTION, NUMBER },
	{ 0 },
};

const struct field logs_fields[] = {
	{ "attempt", FIELD_INT, "N", "this attempt instead of the last", NUMBER },
	{ "stdout_offset", FIELD_INT, "N", "where to go on in stdout", OFFSET },
	{ "stderr_offset", FIELD_INT, "N", "where to go on in stderr", OFFSET },
	{ 0 },
};

const struct field logs_tail_fields[] = {
	{ "tail", FIELD_INT, "BYTES", "skip all but so much of each stream", FIELD_NO_OPTION,
	    NUMBER },
	{ 0 },
};

const struct field logs_wait_fields[] = {
	{ "state", FIELD_CHOICE, "STATE", "the state last seen", FIELD_REQUIRED,
	    .choices = job_state_names },
	{ "timeout_ms", FIELD_DURATION, "D", "answer after this long in any case" },
	{ 0 },
};

const struct field wait_fields[] = {
	{ "all", FIELD_BOOL, NULL, "wait for every job" },
	{ "timeout_ms", FIELD_DURATION, "D", "give up after this long" },
	{ "fail_if_none", FIELD_BOOL, NULL, "fail if no job matches" },
	{ "partial", FIELD_BOOL, NULL, "at the timeout, give the counts instead of an error",
	    FIELD_NO_OPTION },
	{ 0 },
};

const struct field cancel_fields[] = {
	{ "message", FIELD_TEXT, "WHY", "the reason, kept in the job's error", MESSAGE },
	{ "timeout_ms", FIELD_DURATION, "D", "stop waiting for its processes after this long" },
	{ 0 },
};

const struct field retry_fields[] = {
	{ "fresh", FIELD_BOOL, NULL, "forget finished steps and approved gates" },
	{ "from", FIELD_NAME, "STEP", "forget this step and the later ones" },
	{ "dependents", FIELD_BOOL, NULL, "also retry what was cancelled because of them" },
	{ 0 },
};

const struct field edit_fields[] = {
	{ "set_queue", FIELD_NAME, "QUEUE", "move them to this queue" },
	{ "set_priority", FIELD_INT, "N", "give them this priority; lower runs first",
	    .min = INT32_MIN, .max = INT32_MAX },
	{ "now", FIELD_BOOL, NULL, "end their delay, backoff or sleep" },
	{ 0 },
};

const struct field prune_fields[] = {
	{ "older_than_ms", FIELD_DURATION, "D", "delete jobs that finished longer ago than this",
	    FIELD_REQUIRED },
	{ 0 },
};

const struct field why_fields[] = {
	{ "id", FIELD_INT, "ID", "the job", FIELD_NO_OPTION, NUMBER },
	{ 0 },
};

const char *const history_periods[] = { "hour", "day", "week", NULL };

const struct field history_fields[] = {
	{ "period", FIELD_CHOICE, "PERIOD", "how far back to go", .choices = history_periods,
	    .preset = "hour" },
	{ 0 },
};

const struct field doctor_fields[] = {
	{ "waiting_threshold", FIELD_INT, "N", "warn of more jobs than this waiting under one name",
	    .max = INT32_MAX, .preset = "10" },
	{ 0 },
};

const struct field backup_fields[] = {
	{ "offset", FIELD_INT, "N", "the bytes received so far", OFFSET },
	{ 0 },
};

const struct field restore_fields[] = {
	{ "offset", FIELD_INT, "N", "the bytes sent so far", OFFSET },
	{ "data", FIELD_BYTES, "BYTES", "the next of them", FIELD_NO_OPTION,
	    .max = BACKUP_PIECE_MAX },
	{ "resume", FIELD_BOOL, NULL, "let jobs and schedules run at once" },
	{ 0 },
};

const struct field alert_name_fields[] = {
	{ "name", FIELD_NAME, "NAME", "the alert", OPERAND },
	{ 0 },
};

const struct field queue_fields[] = {
	{ "queue", FIELD_NAME, "QUEUE", "the queue", OPERAND },
	{ 0 },
};

const struct field queue_pause_fields[] = {
	{ "for_ms", FIELD_DURATION, "D", "resume by itself after this long", .min = 1 },
	{ "message", FIELD_TEXT, "WHY", "the reason, which why and doctor show", MESSAGE },
	{ 0 },
};

const struct field queue_limit_fields[] = {
	{ "max_running", FIELD_INT, "N|none", "run at most N jobs at once, on all hosts together",
	    .min = 1, .max = INT32_MAX, .zero = "none" },
	{ "rate", FIELD_RATE, "N/D|none", "start at most N jobs in any period of D" },
	{ "group_max_running", FIELD_INT, "N|none", "run at most N jobs of each group at once",
	    .min = 1, .max = INT32_MAX, .zero = "none" },
	{ "group_rate", FIELD_RATE, "N/D|none",
	    "start at most N of each group in any period of D" },
	{ 0 },
};

const struct field attempt_fields[] = {
	{ "id", FIELD_INT, "ID", "the job", OPERAND, NUMBER },
	{ "attempt", FIELD_INT, "N", "its attempt", OPERAND, NUMBER },
	{ 0 },
};

const struct field step_name_fields[] = {
	{ "name", FIELD_NAME, "NAME", "the step, gate, sleep, event or set of children", OPERAND },
	{ 0 },
};

const struct field progress_fields[] = {
	{ "done", FIELD_INT, "DONE", "how much it has done", OFFSET },
	{ "total", FIELD_INT, "TOTAL", "how much there is to do", OFFSET },
	{ "message", FIELD_TEXT, "TEXT", "what it is doing", MESSAGE },
	{ 0 },
};

const struct field sleep_fields[] = {
	{ "duration_ms", FIELD_DURATION, "D", "how long to sleep", OPERAND },
	{ 0 },
};

const struct field timeout_fields[] = {
	{ "timeout_ms", FIELD_DURATION, "D", "exit 5 if no answer has come after this long" },
	{ 0 },
};

const struct field send_fields[] = {
	{ "value", FIELD_BYTES, "VALUE", "what the job is given", FIELD_NO_OPTION,
	    .max = PARAMS_MAX },
	{ 0 },
};

const struct field join_fields[] = {
	{ "cursor", FIELD_INT, "N", "the last page's \"next\"", FIELD_NO_OPTION, NUMBER },
	{ 0 },
};

const struct field child_fields[] = {
	{ "child", FIELD_NAME, "SET", "in a job: add it to this set of the job's children" },
	{ "id", FIELD_INT, "ID", "the parent", FIELD_NO_OPTION, NUMBER },
	{ "attempt", FIELD_INT, "N", "the parent's attempt", FIELD_NO_OPTION, NUMBER },
	{ "step", FIELD_NAME, "NAME", "the parent's step that submits it", FIELD_NO_OPTION },
	{ "request", FIELD_INT, "N", "a number of this request's own, so that it can be sent again",
	    FIELD_NO_OPTION, NUMBER },
	{ 0 },
};

const struct field step_done_fields[] = {
	{ "stdout", FIELD_BYTES, "TEXT", "what the step printed", FIELD_NO_OPTION,
	    .max = STEP_OUTPUT_MAX },
	{ "truncated", FIELD_BOOL, NULL, "it printed more than can be kept", FIELD_NO_OPTION },
	{ 0 },
};

const struct field gate_fields[] = {
	{ "message", FIELD_TEXT, "QUESTION", "what the approver is asked", MESSAGE },
	{ 0 },
};

const struct field gate_answer_fields[] = {
	{ "gate", FIELD_NAME, "NAME", "only if the job waits at this gate" },
	{ "message", FIELD_TEXT, "TEXT", "the answer, or the reason", MESSAGE },
	{ 0 },
};

const struct field audit_page_fields[] = {
	{ "stream", FIELD_CHOICE, "STREAM", "only this stream", .choices = auditlog_streams },
	{ "job", FIELD_INT, "ID", "only events about this job", .min = 1, .max = INT64_MAX },
	{ "text", FIELD_TEXT, "TEXT", "only lines with this in their JSON", .min = 1, .max = 4096 },
	{ "limit", FIELD_INT, "N", "how many to return", .min = 1, .max = 1000, .preset = "100" },
	{ "cursor", FIELD_TEXT, "TEXT", "the last page's \"next\"", .max = 200 },
	{ 0 },
};
