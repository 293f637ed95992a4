#include "proto/token.h"

#include "proto/job.h"

const char *const role_names[] = { "read", "submit", "work", "operate", NULL };

const struct field token_name_fields[] = {
	{ "name", FIELD_NAME, "NAME", "the token's name", FIELD_NO_OPTION | FIELD_REQUIRED },
	{ 0 },
};

const struct field token_create_fields[] = {
	{ "role", FIELD_CHOICE, "ROLE", "read, submit, work or operate", FIELD_REQUIRED,
	    .choices = role_names },
	{ "tasks", FIELD_NAME, "TASK", "only jobs of this task", FIELD_LIST, .option = "task" },
	{ "queues", FIELD_NAME, "QUEUE", "only jobs in this queue", FIELD_LIST, .option = "queue" },
	{ "expires_ms", FIELD_DURATION, "D", "it is good for this long", .min = 1 },
	{ "allow_shell_jobs", FIELD_BOOL, NULL, "it may choose programs, shell commands and URLs" },
	{ 0 },
};

const struct field auth_fields[] = {
	{ "token", FIELD_BYTES, "TOKEN",
	    "without one, only a signed hook or a sign-in can follow" },
	{ "session", FIELD_BYTES, "KEY", "or a browser's session", .max = 1024 },
	{ "cookie", FIELD_BYTES, "TEXT", "and its cookie", .max = 1024 },
	{ "address", FIELD_NAME, "ADDRESS", "where the client is, for the audit log" },
	{ 0 },
};

const struct field hook_fields[] = {
	{ "task", FIELD_NAME, "TASK", "the task to submit", FIELD_REQUIRED },
	{ "body", FIELD_BYTES, "TEXT", "its params: JSON, or else text", .max = PARAMS_MAX },
	{ "signature", FIELD_BYTES, "sha256=HEX", "of the body, in place of a token" },
	{ "idempotency_key", FIELD_NAME, "KEY", "with a token: add no job if one has this key" },
	{ 0 },
};

const struct field web_fields[] = {
	{ "read_only", FIELD_BOOL, NULL, "the browser may only look" },
	{ "stop", FIELD_BOOL, NULL, "close the port that this opened, and end all sessions" },
	{ 0 },
};

const struct field session_fields[] = {
	{ "code", FIELD_BYTES, "CODE", "from a link, in place of a token", .max = 1024 },
	{ 0 },
};
