#include "proto/service.h"

#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/os/signal_name.h"
#include "lib/os/socket.h"

#define RESTARTS SERVICE_FIELD_RESTARTS

static const char *const restart_names[] = { "always", "on-failure", "never", NULL };

const struct field service_fields[] = {
	{ "command", FIELD_TEXT, "COMMAND", "what to run, as for /bin/sh -c", RESTARTS, .min = 1,
	    .max = 65536, .verbatim = true },
	{ "cwd", FIELD_PATH, "DIR", "the directory to run in", RESTARTS },
	{ "env", FIELD_ENV, "K[=V]", "a variable to set", RESTARTS },
	{ "env_file", FIELD_PATH, "FILE", "variables that are read at each start", RESTARTS },
	{ "nice", FIELD_INT, "N", "its scheduling priority", RESTARTS, .min = -20, .max = 19 },
	{ "user", FIELD_NAME, "NAME[:GROUP]", "run it as this user", RESTARTS },
	{ "total_memory", FIELD_SIZE, "SIZE", "the most memory for all its processes together",
	    RESTARTS, .min = 1 << 20 },
	{ "cpus", FIELD_REAL, "N", "the most cores that they may keep busy", RESTARTS,
	    .max = 10000 },
	{ "max_processes", FIELD_INT, "N", "the most processes and threads at one time", RESTARTS,
	    .min = 1, .max = 4000000 },
	{ "umask", FIELD_NAME, "OCTAL", "its file creation mask", RESTARTS, .preset = "022" },
	{ "listen", FIELD_TEXT, "ADDRESS|PATH", "a socket to hold, and to pass by LISTEN_FDS",
	    RESTARTS | FIELD_LIST, .min = 1, .max = PATH_MAX_BYTES },

	{ "instances", FIELD_INT, "N", "how many copies to run", .min = 1,
	    .max = SERVICE_INSTANCES_MAX, .preset = "1" },
	{ "autostart", FIELD_BOOL, NULL, "start it with the supervisor", .preset = "yes" },
	{ "essential", FIELD_BOOL, NULL, "stop the supervisor when it has ended for good",
	    .preset = "no" },
	{ "after", FIELD_TEXT, "SERVICE", "start only when this one is ready", FIELD_LIST,
	    .min = 1 },
	{ "restart", FIELD_CHOICE, "WHEN", "always, on-failure or never", .choices = restart_names,
	    .preset = "always" },
	{ "exit_codes", FIELD_TEXT, "CODE,...", "the exit codes that are not failures", .min = 1,
	    .preset = "0" },
	{ "restart_delay_ms", FIELD_DURATION, "D", "the wait after its second crash in a row",
	    .min = 1, .preset = "1s" },
	{ "restart_delay_max_ms", FIELD_DURATION, "D", "where that wait stops doubling", .min = 1,
	    .preset = "60s" },
	{ "stable_after_ms", FIELD_DURATION, "D", "a run this long resets its crash count",
	    .min = 1, .preset = "5m" },
	{ "max_crashes", FIELD_INT, "N", "it has failed after N crashes in a row; 0: never",
	    .max = INT32_MAX, .preset = "0" },

	{ "check", FIELD_TEXT, "URL|COMMAND|notify", "how to tell that it works", .min = 1,
	    .max = 8192, .verbatim = true },
	{ "ready_after_ms", FIELD_DURATION, "D", "with no check, it is ready after this long",
	    .preset = "1s" },
	{ "start_timeout_ms", FIELD_DURATION, "D", "how long it has to pass its first check",
	    .min = 1, .preset = "60s" },
	{ "check_interval_ms", FIELD_DURATION, "D", "the time between checks", .min = 10,
	    .preset = "10s" },
	{ "check_failures", FIELD_INT, "N", "this many bad checks in a row restart it", .min = 1,
	    .max = INT32_MAX, .preset = "3" },

	{ "stop_signal", FIELD_NAME, "SIGNAL", "the signal that asks it to stop",
	    .preset = "TERM" },
	{ "stop_timeout_ms", FIELD_DURATION, "D", "the time between that signal and KILL",
	    .max = DAY, .preset = "10s" },
	{ "stop_group", FIELD_BOOL, NULL, "send that signal to all its processes", .preset = "no" },

	{ "log", FIELD_TEXT, "PATH|stdout", "where its output goes", .min = 1,
	    .max = PATH_MAX_BYTES },
	{ "log_size", FIELD_SIZE, "SIZE|none", "the size at which the log is rotated", .min = 1024,
	    .max = INT64_MAX, .zero = "none", .preset = "50M" },
	{ "log_files", FIELD_INT, "N", "how many rotated logs to keep", .max = 1000,
	    .preset = "10" },
	{ 0 },
};

const struct field service_names_fields[] = {
	{ "names", FIELD_NAME, "NAME", "the services", FIELD_NO_OPTION | FIELD_LIST },
	{ "all", FIELD_BOOL, NULL, "every service" },
	{ 0 },
};

const struct field service_signal_fields[] = {
	{ "name", FIELD_NAME, "NAME", "the service", FIELD_NO_OPTION | FIELD_REQUIRED },
	{ "signal", FIELD_NAME, "SIGNAL", "such as HUP", FIELD_NO_OPTION | FIELD_REQUIRED },
	{ 0 },
};

const struct field service_logs_fields[] = {
	{ "name", FIELD_NAME, "NAME", "the service", FIELD_NO_OPTION | FIELD_REQUIRED },
	{ "lines", FIELD_INT, "N", "only the last N lines of each", .max = INT64_MAX,
	    .letter = 'n' },
	{ "since", FIELD_MOMENT, "WHEN", "only lines since: a duration, date or time" },
	{ "cursor", FIELD_NAME, "CURSOR", "the last page's", FIELD_NO_OPTION },
	{ 0 },
};

static void
read_plain_settings(struct service_config *c)
{
	const json_t *s = c->section;

	c->command = get_str(s, "command");
	c->cwd = get_str(s, "cwd");
	c->env = json_object_get(s, "env");
	c->env_file = get_str(s, "env_file");
	c->user = get_str(s, "user");
	c->limits = tree_limits_of(s);
	c->has_nice = json_object_get(s, "nice");
	c->nice = (int)get_int(s, "nice", 0);
	c->instances = (int)get_int(s, "instances", 1);
	c->autostart = get_bool(s, "autostart");
	c->essential = get_bool(s, "essential");
	c->restart = MAX(text_index(restart_names, get_str(s, "restart")), 0);
	c->restart_delay = get_int(s, "restart_delay_ms", 0);
	c->restart_delay_max = get_int(s, "restart_delay_max_ms", 0);
	c->stable_after = get_int(s, "stable_after_ms", 0);
	c->max_crashes = get_int(s, "max_crashes", 0);
	c->check = get_str(s, "check");
	c->ready_after = get_int(s, "ready_after_ms", 0);
	c->start_timeout = get_int(s, "start_timeout_ms", 0);
	c->check_interval = get_int(s, "check_interval_ms", 0);
	c->check_failures = get_int(s, "check_failures", 0);
	c->stop_timeout = get_int(s, "stop_timeout_ms", 0);
	c->stop_group = get_bool(s, "stop_group");
	c->log = get_str(s, "log");
	c->log_size = get_int(s, "log_size", 0);
	c->log_files = (int)get_int(s, "log_files", 0);
}

/* Each of these reads one value of a setting that its field's type cannot check. */

static bool
read_umask(struct service_config *c, const char *text, GError **err)
{
	guint64 mask;

	if (!g_ascii_string_to_unsigned(text, 8, 0, 0777, &mask, NULL))
		return fail(
		    err, ERR_INVALID, "\"%s\" is not a mask; write it in octal, as 027", text);
	c->umask = mask;
	return true;
}

static bool
read_listen(struct service_config *c, const char *text, GError **err)
{
	char *address = *text == '/' ? g_strdup(text) : socket_address_canonical(text);

	if (!address)
		return fail(err, ERR_INVALID,
		    "\"%s\" is not an address or a path; write it as 8000, "
		    "0.0.0.0:8000, [::1]:8000 or /run/app.sock",
		    text);
	g_ptr_array_add(c->listen, address);
	return c->listen->len <= SOCKET_FDS_MAX ||
	    fail(err, ERR_TOO_LARGE, "a service can have at most %d sockets", SOCKET_FDS_MAX);
}

static bool
read_after(struct service_config *c, const char *text, GError **err)
{
	g_auto(GStrv) names = g_strsplit_set(text, ", \t", -1);

	for (char **name = names; *name; name++)
		if (**name)
			g_ptr_array_add(c->after, g_strdup(*name));
	return true;
}

static bool
read_exit_codes(struct service_config *c, const char *text, GError **err)
{
	g_auto(GStrv) words = g_strsplit_set(text, ", \t", -1);
	guint64 code;

	for (char **word = words; *word; word++) {
		if (g_ascii_string_to_unsigned(*word, 10, 0, 255, &code, NULL))
			c->good_exit[code] = true;
		else if (**word)
			return fail(err, ERR_INVALID,
			    "\"%s\" is not an exit code; write numbers from 0 to 255, as in 0, 2",
			    *word);
	}
	return true;
}

static bool
read_check(struct service_config *c, const char *text, GError **err)
{
	const char *scheme = g_uri_peek_scheme(text);

	if (g_ascii_strcasecmp(text, "notify") == 0)
		c->probe = PROBE_NOTIFY;
	else if (!scheme || !g_str_has_prefix(text + strlen(scheme), "://"))
		c->probe = PROBE_COMMAND;
	else if (strcmp(scheme, "http") == 0 || strcmp(scheme, "https") == 0)
		c->probe = PROBE_HTTP;
	else if (strcmp(scheme, "tcp") == 0)
		c->probe = PROBE_TCP;
	else
		return fail(err, ERR_INVALID,
		    "give an http:// or https:// URL, tcp://HOST:PORT, a command, or notify");
	return true;
}

static bool
read_stop_signal(struct service_config *c, const char *text, GError **err)
{
	return (c->stop_signal = signal_by_name(text, err)) != 0;
}

static const struct reader {
	const char *key;
	bool (*read)(struct service_config *c, const char *text, GError **err);
} readers[] = {
	{ "umask", read_umask },
	{ "listen", read_listen },
	{ "after", read_after },
	{ "exit_codes", read_exit_codes },
	{ "check", read_check },
	{ "stop_signal", read_stop_signal },
	{ 0 },
};

static bool
read_setting(struct service_config *c, const struct reader *r, GError **err)
{
	const json_t *value = json_object_get(c->section, r->key);

	for (size_t i = 0; i < json_array_size(value); i++)
		if (!r->read(c, json_string_value(json_array_get(value, i)), err))
			return false;
	return !json_is_string(value) || r->read(c, json_string_value(value), err);
}

/* The name becomes part of file names, and a word of each line in the log. */
static bool
check_name(const char *name, GError **err)
{
	return (g_ascii_isalnum(*name) && strlen(name) <= SERVICE_NAME_MAX &&
		   name[strspn(name, SERVICE_NAME_CHARS)] == '\0') ||
	    fail(err, ERR_INVALID,
		"a service's name is up to %d letters, digits and _.@:+-, and starts with a letter "
		"or a digit",
		SERVICE_NAME_MAX);
}

static bool
read_section(struct service_config *c, const char **bad_key, GError **err)
{
	*bad_key = NULL;
	if (!check_name(c->name, err))
		return false;
	read_plain_settings(c);
	if (!c->command)
		return fail(err, ERR_INVALID, "it has no command; add a line \"command = ...\"");
	for (const struct reader *r = readers; r->key; r++) {
		if (!read_setting(c, r, err)) {
			*bad_key = r->key;
			return false;
		}
	}
	return true;
}

struct service_config *
service_config_new(const char *name, const json_t *section, const char **bad_key, GError **err)
{
	struct service_config *c = g_new0(struct service_config, 1);

	c->section = json_deep_copy(section);
	c->name = g_strdup(name);
	c->listen = g_ptr_array_new_with_free_func(g_free);
	c->after = g_ptr_array_new_with_free_func(g_free);
	fields_fill(service_fields, c->section);
	if (read_section(c, bad_key, err))
		return c;
	service_config_free(c);
	return NULL;
}

void
service_config_free(struct service_config *c)
{
	json_decref(c->section);
	g_free(c->name);
	g_ptr_array_unref(c->listen);
	g_ptr_array_unref(c->after);
	g_free(c);
}

static int
compare_strings(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

/* Neither the order of its variables nor the spelling of an address makes a difference. */
char *
service_launch_digest(const struct service_config *c)
{
	g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
	const char *name;
	json_t *value;

	for (const struct field *f = service_fields; f->key; f++) {
		value = json_object_get(c->section, f->key);
		if (value && (f->flags & RESTARTS) && f->type != FIELD_ENV &&
		    !(f->flags & FIELD_LIST)) {
			GString *line = g_string_new(f->key);

			value_dump(line, value);
			g_ptr_array_add(lines, g_string_free(line, false));
		}
	}
	json_object_foreach ((json_t *)c->env, name, value)
		g_ptr_array_add(
		    lines, g_strdup_printf("env %s=%s", name, json_string_value(value)));
	for (guint i = 0; i < c->listen->len; i++)
		g_ptr_array_add(
		    lines, g_strdup_printf("listen %u %s", i, (char *)c->listen->pdata[i]));
	/* Any other check can be changed under a running process, but this one is a variable. */
	if (c->probe == PROBE_NOTIFY)
		g_ptr_array_add(lines, g_strdup("notify"));
	g_ptr_array_sort(lines, compare_strings);
	g_ptr_array_add(lines, NULL);

	g_autofree char *all = g_strjoinv("\n", (char **)lines->pdata);
	return g_compute_checksum_for_string(G_CHECKSUM_SHA256, all, -1);
}

char *
service_check_url(const struct service_config *c, int instance)
{
	GString *url = g_string_new(c->check);
	g_autofree char *number = g_strdup_printf("%d", instance);

	g_string_replace(url, "${DROVER_INSTANCE}", number, 0);
	g_string_replace(url, "$DROVER_INSTANCE", number, 0);
	if (c->probe == PROBE_TCP)
		g_string_prepend(g_string_erase(url, 0, strlen("tcp")), "http");
	return g_string_free(url, false);
}

char *
service_log_path(const struct service_config *c, const char *dir)
{
	if (!c->log)
		return g_strdup_printf("%s/logs/%s.log", dir, c->name);
	return strcmp(c->log, "stdout") == 0 ? NULL : g_strdup(c->log);
}
