#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/text.h"
#include "proto/job.h"
#include "proto/scan.h"

#define AUDITED_CHARACTERS 80
#define HIDDEN "***"
#define TOKEN G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "!#$%&'*+-.^_`|~"
#define COUNT .min = 1, .max = INT32_MAX
#define CHOICES(...) .choices = ((const char *const[]){ __VA_ARGS__, NULL })

const char *const job_state_names[] = { "blocked", "delayed", "waiting", "running", "paused",
	"completed", "dead", "cancelled", NULL };

const char *const outcome_names[] = { "succeeded", "failed", "timed_out", "unrecoverable",
	"stalled", "interrupted", "evicted", "paused", "cancelled", NULL };

/* Short names for the flags, so that the rows stay readable. */
#define TO_WORKER JOB_FIELD_TO_WORKER
#define TO_WORKER_HARMLESS (JOB_FIELD_TO_WORKER | JOB_FIELD_HARMLESS)
#define COLUMN JOB_FIELD_IS_COLUMN
#define NOT_IN_TASK JOB_FIELD_NOT_IN_TASK
#define ACTION (JOB_FIELD_GROUP_ACTION | JOB_FIELD_IN_COMMAND | NOT_IN_TASK)
#define HTTP_OPTION (JOB_FIELD_HTTP_ONLY | TO_WORKER_HARMLESS | NOT_IN_TASK)
#define PROCESS_OPTION (JOB_FIELD_PROCESS_ONLY | TO_WORKER)

const struct field job_fields[] = {
	{ "name", FIELD_NAME, "NAME", "the job's name",
	    FIELD_NO_OPTION | COLUMN | TO_WORKER_HARMLESS | NOT_IN_TASK | JOB_FIELD_IN_COMMAND },
	{ "task", FIELD_NAME, "TASK", "run this task, under another name", ACTION },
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
	{ "params", FIELD_JSON, "JSON", "given to the job on standard input", TO_WORKER_HARMLESS,
	    .max = PARAMS_MAX },
	{ "stdin", FIELD_BYTES, "TEXT", "given to a command in place of params",
	    FIELD_NO_OPTION | PROCESS_OPTION | JOB_FIELD_HARMLESS, .max = PARAMS_MAX },

	{ "queue", FIELD_NAME, "QUEUE", "the queue to wait in", COLUMN, .preset = "default" },
	{ "priority", FIELD_INT, "N", "lower runs first", COLUMN, .min = INT32_MIN,
	    .max = INT32_MAX, .preset = "0" },
	{ "tags", FIELD_NAME, "TAG", "a label to filter by", FIELD_LIST, .option = "tag" },
	{ "delay_ms", FIELD_DURATION, "D", "start no sooner than this from now",
	    JOB_FIELD_GROUP_START },
	{ "at", FIELD_TIME, "TIME", "start no sooner than this time",
	    JOB_FIELD_GROUP_START | NOT_IN_TASK,
	    .not_in_schedule = ": its expression says when it runs" },
	{ "host", FIELD_NAME, "NAME|any", "where it may run; here for commands and path locks",
	    COLUMN },
	{ "after", FIELD_INT, "ID", "run once this job has completed", FIELD_LIST | NOT_IN_TASK,
	    .min = 1, .max = INT64_MAX,
	    .not_in_schedule = ", which names jobs that run once; use --lock to take turns" },

	{ "timeout_ms", FIELD_DURATION, "D|none", "end an attempt after this long", .min = 1,
	    .zero = "none" },
	{ "max_attempts", FIELD_INT, "N", "give up after this many failures", COUNT,
	    .preset = "3" },
	{ "max_stalled", FIELD_INT, "N", "give up after losing its worker this often", COUNT,
	    .preset = "5" },
	{ "at_most_once", FIELD_BOOL, NULL, "once started, never run it again",
	    TO_WORKER_HARMLESS },
	{ "backoff_type", FIELD_CHOICE, "TYPE", "exponential or fixed",
	    CHOICES("exponential", "fixed"), .preset = "exponential" },
	{ "backoff_delay_ms", FIELD_DURATION, "D", "the wait after the first failure",
	    .preset = "1s" },
	{ "backoff_jitter", FIELD_REAL, "F", "add up to this fraction, at random", .max = 1,
	    .preset = "0.2" },
	{ "on_failure", FIELD_NAME, "TASK", "submit this task if the job goes dead" },

	{ "max_waiting", FIELD_INT, "N", "add none if N of this name already wait",
	    JOB_FIELD_NEEDS_NAME, COUNT },
	{ "max_pending", FIELD_INT, "N", "the same, counting running and paused jobs",
	    JOB_FIELD_NEEDS_NAME, COUNT },
	{ "on_full", FIELD_CHOICE, "ACTION", "coalesce or reject", CHOICES("coalesce", "reject"),
	    .preset = "coalesce" },
	{ "idempotency_key", FIELD_NAME, "KEY", "add none if a job has this key", NOT_IN_TASK,
	    .not_in_schedule = ", which would make every tick but the first a duplicate; "
			       "no tick runs twice as it is" },
	{ "lock_path", FIELD_PATH, "DIR", "one job at a time in this directory",
	    JOB_FIELD_GROUP_LOCK },
	{ "lock", FIELD_NAME, "KEY", "one job at a time with this key", JOB_FIELD_GROUP_LOCK },
	{ "on_conflict", FIELD_CHOICE, "ACTION", "wait or reject", CHOICES("wait", "reject"),
	    .preset = "wait" },

	{ "cwd", FIELD_PATH, "DIR", "the directory to run in",
	    PROCESS_OPTION | JOB_FIELD_FROM_TASK_HOST },
	{ "env", FIELD_ENV, "K[=V]", "a variable to set, or to copy from here",
	    PROCESS_OPTION | JOB_FIELD_FROM_TASK_HOST },
	{ "env_file", FIELD_PATH, "FILE", "variables that the worker reads; never stored",
	    PROCESS_OPTION | JOB_FIELD_FROM_TASK_HOST },
	{ "max_memory", FIELD_SIZE, "SIZE", "the most memory for each of its processes",
	    PROCESS_OPTION | JOB_FIELD_HARMLESS, .min = 1 << 20 },
	{ "max_cpu_time_ms", FIELD_DURATION, "D", "the most CPU time for each of its processes",
	    PROCESS_OPTION | JOB_FIELD_HARMLESS, .min = 1 },
	{ "nice", FIELD_INT, "N", "its scheduling priority", PROCESS_OPTION | JOB_FIELD_HARMLESS,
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

void
job_copy_fields(json_t *to, const json_t *from, unsigned flag)
{
	for (const struct field *f = job_fields; f->key; f++) {
		json_t *value = f->flags & flag ? json_object_get(from, f->key) : NULL;

		if (value)
			json_object_set_nocheck(to, f->key, value);
	}
}

const struct field *
job_find_field(const json_t *spec, unsigned flag)
{
	for (const struct field *f = job_fields; f->key; f++)
		if ((f->flags & flag) && json_object_get(spec, f->key))
			return f;
	return NULL;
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

/* Returns the option as a message names it. */
static char *
option_label(const struct field *f)
{
	g_autofree char *option = field_option(f);

	if (strcmp(f->key, "argv") == 0)
		return g_strdup("a program");
	return g_strconcat(f->flags & FIELD_NO_OPTION ? "" : "--", option, NULL);
}

static bool
fail_combination(const struct field *a, const char *verb, const struct field *b, GError **err)
{
	g_autofree char *first = option_label(a), *second = option_label(b);

	return fail(err, ERR_INVALID, "%s %s %s", first, verb, second);
}

/* Refuses options that do not go together. */
static bool
check_combination(const json_t *spec, GError **err)
{
	bool is_http = json_object_get(spec, "url");
	const struct field *misplaced =
	    job_find_field(spec, is_http ? JOB_FIELD_PROCESS_ONLY : JOB_FIELD_HTTP_ONLY);
	unsigned seen = 0;

	if (misplaced)
		return fail_combination(misplaced, is_http ? "does not go with" : "needs",
		    field_by_key(FIELD_TABLES(job_fields), "url"), err);
	for (const struct field *f = job_fields; f->key; f++) {
		unsigned group = f->flags & JOB_FIELD_GROUPS;

		if (!group || !json_object_get(spec, f->key))
			continue;
		if (seen & group)
			return fail_combination(
			    job_find_field(spec, group), "does not go with", f, err);
		seen |= group;
	}
	return true;
}

/* Refuses an option that counts the jobs of one name, in a job that was given no name. */
static bool
check_unnamed(const json_t *spec, GError **err)
{
	const struct field *f = job_find_field(spec, JOB_FIELD_NEEDS_NAME);
	g_autofree char *option = f ? option_label(f) : NULL;

	return !f ||
	    fail(err, ERR_INVALID, "%s applies to the jobs of one name; give a NAME", option);
}

/* The parts of a URL that may be shown.  By hand, so that a broken URL is redacted too. */
struct url {
	const char *authority, *host, *path, *query;
};

static struct url
url_split(const char *url)
{
	const char *scheme_end = strstr(url, "://");
	struct url u = { .authority = scheme_end ? scheme_end + 3 : url };

	u.path = u.authority + strcspn(u.authority, "/?#");
	u.query = u.path + strcspn(u.path, "?#");

	const char *at = memrchr(u.authority, '@', u.path - u.authority);

	u.host = at ? at + 1 : u.authority;
	return u;
}

char *
url_redact(const char *url)
{
	struct url u = url_split(url);

	return g_strdup_printf("%.*s%s%.*s%s", (int)(u.authority - url), url,
	    u.host != u.authority ? HIDDEN "@" : "", (int)(u.query - u.host), u.host,
	    *u.query ? "?" HIDDEN : "");
}

static char *
url_host(const char *url)
{
	char *host = NULL;

	g_uri_split(url, G_URI_FLAGS_ENCODED | G_URI_FLAGS_PARSE_RELAXED, NULL, NULL, &host, NULL,
	    NULL, NULL, NULL, NULL);
	return host;
}

static bool
has_control(const char *s, const char *allowed, const char *refused)
{
	for (; *s; s++)
		if ((g_ascii_iscntrl(*s) && !strchr(allowed, *s)) || strchr(refused, *s))
			return true;
	return false;
}

/* The errors quote nothing, since any of it may be secret. */
static bool
check_http(const json_t *spec, GError **err)
{
	const char *url = get_str(spec, "url"), *method = get_str(spec, "method");
	const json_t *headers = json_object_get(spec, "headers");
	g_autofree char *host = url_host(url);

	if (g_ascii_strncasecmp(url, "http://", 7) != 0 &&
	    g_ascii_strncasecmp(url, "https://", 8) != 0)
		return fail(err, ERR_INVALID, "--url must start with http:// or https://");
	if (has_control(url, "", " "))
		return fail(err, ERR_INVALID,
		    "--url holds a space or a control character; percent-encode it, as in %%20");
	if (!host || !*host)
		return fail(
		    err, ERR_INVALID, "--url needs a host, and a port from 0 to 65535 or none");
	if (method && method[strspn(method, TOKEN)] != '\0')
		return fail(err, ERR_INVALID, "--method must be one word, such as PUT");
	for (size_t i = 0; i < json_array_size(headers); i++) {
		const char *header = json_string_value(json_array_get(headers, i));
		size_t name = strspn(header, TOKEN);

		if (name == 0 || header[name] != ':' || has_control(header, "\t", ""))
			return fail(err, ERR_INVALID,
			    "header %zu must be 'Name: value', on one line", i + 1);
	}
	return true;
}

/* It must still fit into a message with all that is added to it on the way. */
static bool
check_weight(const json_t *spec, GError **err)
{
	struct weight w = value_weigh(spec);

	return (w.bytes <= MESSAGE_MAX / 4 * 3 && w.values <= VALUES_MAX / 10 * 9 &&
		   w.containers <= CONTAINERS_MAX / 10 * 9) ||
	    fail(err, ERR_TOO_LARGE,
		"the job is too large, at %zu bytes and %zu values; put its data in a file",
		w.bytes, w.values);
}

static const char *
program_of(const json_t *spec)
{
	return json_string_value(json_array_get(json_object_get(spec, "argv"), 0));
}

bool
job_check(const json_t *spec, GError **err)
{
	const char *program = program_of(spec);
	bool named = get_str(spec, "name") || get_str(spec, "task");

	if (!named && !job_find_field(spec, JOB_FIELD_GROUP_ACTION))
		return fail(err, ERR_INVALID,
		    "nothing to run; give a task's name, -- PROGRAM, --shell or --url");
	if (json_object_get(spec, "argv") && (!program || !*program))
		return fail(err, ERR_INVALID, "the program's name is empty");
	if (!named && !check_unnamed(spec, err))
		return false;
	return check_combination(spec, err) && (!get_str(spec, "url") || check_http(spec, err)) &&
	    check_weight(spec, err);
}

/* The first word of a command that is not an assignment, whose value may be secret. */
static char *
shell_program(const char *command)
{
	g_auto(GStrv) words = NULL;

	g_shell_parse_argv(command, NULL, &words, NULL);
	for (char **word = words; word && *word; word++) {
		const char *start = *word + strspn(*word, "({"), *value = strchr(start, '=');
		size_t len = strcspn(start, ";|&<>()");

		/* With a substitution in it, only a shell can tell where the value ends. */
		if (value && strpbrk(value, "(`{"))
			break;
		if (len > 0 && !value)
			return g_strndup(start, len);
	}
	return g_strdup("sh");
}

char *
job_name(const json_t *spec)
{
	const char *given = get_str(spec, "name") ? get_str(spec, "name") : get_str(spec, "task");
	const char *url = get_str(spec, "url"), *shell = get_str(spec, "shell");

	if (given)
		return g_strdup(given);

	g_autofree char *path = url ? url_host(url) :
	    shell		    ? shell_program(shell) :
				      g_strdup(program_of(spec));
	g_autofree char *base = g_path_get_basename(path ? path : "");
	char *name = g_utf8_make_valid(base, -1);

	if (strlen(name) > NAME_MAX_BYTES)
		*g_utf8_find_prev_char(name, name + NAME_MAX_BYTES + 1) = '\0';
	return name;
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

json_t *
job_redact(const json_t *spec)
{
	json_t *copy = json_copy((json_t *)spec), *env = json_object_get(spec, "env"), *value;
	const json_t *headers = json_object_get(spec, "headers");
	const char *url = get_str(spec, "url"), *name;
	g_autofree char *shown = url ? url_redact(url) : NULL;

	if (url)
		set_str(copy, "url", shown);
	if (env)
		json_object_set_new(copy, "env", json_object());
	json_object_foreach (env, name, value)
		set_str(json_object_get(copy, "env"), name, HIDDEN);
	if (headers)
		json_object_set_new(copy, "headers", json_array());
	for (size_t i = 0; i < json_array_size(headers); i++) {
		const char *header = json_string_value(json_array_get(headers, i));

		json_array_append_new(json_object_get(copy, "headers"),
		    value_printf("%.*s: " HIDDEN, header ? (int)strspn(header, TOKEN) : 0,
			header ? header : ""));
	}
	return copy;
}

char *
job_command(const json_t *spec)
{
	const json_t *argv = json_object_get(spec, "argv");
	const char *url = get_str(spec, "url"), *method = get_str(spec, "method");

	if (url) {
		g_autofree char *shown = url_redact(url);

		if (!method)
			method = json_object_get(spec, "body") ? "POST" : "GET";
		return g_strconcat(method, " ", shown, NULL);
	}
	if (!argv)
		return g_strdup(get_str(spec, "shell") ? get_str(spec, "shell") : job_task(spec));

	GString *line = g_string_new(NULL);

	for (size_t i = 0; i < json_array_size(argv); i++) {
		const char *arg = json_string_value(json_array_get(argv, i));
		g_autofree char *word = text_shell_word(arg ? arg : "");

		g_string_append_printf(line, "%s%s", i > 0 ? " " : "", word);
	}
	return g_string_free(line, FALSE);
}

char *
job_command_start(const json_t *spec)
{
	g_autofree char *command = job_command(spec);
	char *start = g_utf8_make_valid(command, -1);

	if (g_utf8_strlen(start, -1) > AUDITED_CHARACTERS)
		*g_utf8_offset_to_pointer(start, AUDITED_CHARACTERS) = '\0';
	return start;
}
