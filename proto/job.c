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

/* drover.submit() in PostgreSQL checks the same keys; a test holds the two together. */
const struct field job_fields[] = {
	{ "name", FIELD_NAME, "NAME", "the job's name", FIELD_NO_OPTION },
	{ "task", FIELD_NAME, "TASK", "run this task, under another name" },
	{ "argv", FIELD_TEXT, "ARG", "a program and its arguments", FIELD_NO_OPTION | FIELD_LIST },
	{ "shell", FIELD_TEXT, "COMMAND", "run this with /bin/sh -c", .min = 1 },
	{ "url", FIELD_TEXT, "URL", "make an HTTP request", .min = 1, .max = 8192 },
	{ "method", FIELD_NAME, "METHOD", "its method: GET, or POST if it has a body" },
	{ "headers", FIELD_TEXT, "'K: V'", "a header to send", FIELD_LIST, .max = 8192,
	    .option = "header" },
	{ "body", FIELD_BYTES, "TEXT|@FILE", "the body to send", .max = PARAMS_MAX },
	{ "params", FIELD_JSON, "JSON", "given to the job on standard input", .max = PARAMS_MAX },
	{ "stdin", FIELD_BYTES, "TEXT", "given to a command in place of params", FIELD_NO_OPTION,
	    .max = PARAMS_MAX },

	{ "queue", FIELD_NAME, "QUEUE", "the queue to wait in", .preset = "default" },
	{ "priority", FIELD_INT, "N", "lower runs first", .min = INT32_MIN, .max = INT32_MAX,
	    .preset = "0" },
	{ "tags", FIELD_NAME, "TAG", "a label to filter by", FIELD_LIST, .option = "tag" },
	{ "delay_ms", FIELD_DURATION, "D", "start no sooner than this from now" },
	{ "at", FIELD_TIME, "TIME", "start no sooner than this time" },
	{ "host", FIELD_NAME, "NAME|any", "where it may run; here for commands and path locks" },
	{ "after", FIELD_INT, "ID", "run once this job has completed", FIELD_LIST, .min = 1,
	    .max = INT64_MAX },

	{ "timeout_ms", FIELD_DURATION, "D|none", "end an attempt after this long", .min = 1,
	    .zero = "none" },
	{ "max_attempts", FIELD_INT, "N", "give up after this many failures", COUNT,
	    .preset = "3" },
	{ "max_stalled", FIELD_INT, "N", "give up after losing its worker this often", COUNT,
	    .preset = "5" },
	{ "at_most_once", FIELD_BOOL, NULL, "once started, never run it again" },
	{ "backoff_type", FIELD_CHOICE, "TYPE", "exponential or fixed",
	    CHOICES("exponential", "fixed"), .preset = "exponential" },
	{ "backoff_delay_ms", FIELD_DURATION, "D", "the wait after the first failure",
	    .preset = "1s" },
	{ "backoff_jitter", FIELD_REAL, "F", "add up to this fraction, at random", .max = 1,
	    .preset = "0.2" },
	{ "on_failure", FIELD_NAME, "TASK", "submit this task if the job goes dead" },

	{ "max_waiting", FIELD_INT, "N", "add none if N of this name already wait", COUNT },
	{ "max_pending", FIELD_INT, "N", "the same, counting running and paused jobs", COUNT },
	{ "on_full", FIELD_CHOICE, "ACTION", "coalesce or reject", CHOICES("coalesce", "reject"),
	    .preset = "coalesce" },
	{ "idempotency_key", FIELD_NAME, "KEY", "add none if a job has this key" },
	{ "lock_path", FIELD_PATH, "DIR", "one job at a time in this directory" },
	{ "lock", FIELD_NAME, "KEY", "one job at a time with this key" },
	{ "on_conflict", FIELD_CHOICE, "ACTION", "wait or reject", CHOICES("wait", "reject"),
	    .preset = "wait" },

	{ "cwd", FIELD_PATH, "DIR", "the directory to run in" },
	{ "env", FIELD_ENV, "K[=V]", "a variable to set, or to copy from here" },
	{ "env_file", FIELD_PATH, "FILE", "variables that the worker reads; never stored" },
	{ "max_memory", FIELD_SIZE, "SIZE", "the most memory for each of its processes",
	    .min = 1 << 20 },
	{ "max_cpu_time_ms", FIELD_DURATION, "D", "the most CPU time for each of its processes",
	    .min = 1 },
	{ "nice", FIELD_INT, "N", "its scheduling priority", .min = -20, .max = 19 },
	{ 0 },
};

/* Groups from which a job may have one key. */
static const char *const exclusive[][5] = {
	{ "task", "argv", "shell", "url" },
	{ "delay_ms", "at" },
	{ "lock_path", "lock" },
};

static const char *const http_keys[] = { "method", "headers", "body", NULL };
static const char *const process_keys[] = { "stdin", "cwd", "env", "env_file", "max_memory",
	"max_cpu_time_ms", "nice", NULL };
static const char *const guarded_keys[] = { "argv", "shell", "cwd", "env", "env_file", NULL };

/* The first of the keys that the job has. */
static const char *const *
first_of(const json_t *spec, const char *const *keys)
{
	for (; *keys; keys++)
		if (json_object_get(spec, *keys))
			return keys;
	return NULL;
}

bool
job_has_rival(const json_t *spec, const char *key)
{
	for (size_t i = 0; i < G_N_ELEMENTS(exclusive); i++)
		if (text_index(exclusive[i], key) >= 0)
			return first_of(spec, exclusive[i]) != NULL;
	return false;
}

static char *
option_of(const char *key)
{
	const struct field *f = field_by_key(FIELD_TABLES(job_fields), key);
	g_autofree char *option = field_option(f);

	if (strcmp(key, "argv") == 0)
		return g_strdup("a program");
	return g_strconcat(f->flags & FIELD_NO_OPTION ? "" : "--", option, NULL);
}

static bool
mismatch(const char *a, const char *verb, const char *b, GError **err)
{
	g_autofree char *first = option_of(a), *second = option_of(b);

	return fail(err, ERR_INVALID, "%s %s %s", first, verb, second);
}

static bool
check_company(const json_t *spec, GError **err)
{
	bool is_http = json_object_get(spec, "url");
	const char *const *key = first_of(spec, is_http ? process_keys : http_keys);

	if (key)
		return mismatch(*key, is_http ? "does not go with" : "needs", "url", err);
	for (size_t i = 0; i < G_N_ELEMENTS(exclusive); i++) {
		key = first_of(spec, exclusive[i]);

		const char *const *other = key ? first_of(spec, key + 1) : NULL;

		if (other)
			return mismatch(*key, "does not go with", *other, err);
	}
	return true;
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
	static const char *const limits[] = { "max_waiting", "max_pending", NULL };
	const char *program = program_of(spec);
	bool named = get_str(spec, "name") || get_str(spec, "task");

	if (!named && !first_of(spec, exclusive[0]))
		return fail(err, ERR_INVALID,
		    "nothing to run; give a task's name, -- PROGRAM, --shell or --url");
	if (json_object_get(spec, "argv") && (!program || !*program))
		return fail(err, ERR_INVALID, "the program's name is empty");
	if (!named && first_of(spec, limits))
		return fail(err, ERR_INVALID,
		    "--max-waiting and --max-pending count the jobs of one name; give a NAME");
	return check_company(spec, err) && (!get_str(spec, "url") || check_http(spec, err)) &&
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
	if (first_of(spec, exclusive[0]))
		return get_str(spec, "task");
	return get_str(spec, "name");
}

bool
job_needs_shell(const json_t *spec)
{
	return first_of(spec, guarded_keys) != NULL;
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
