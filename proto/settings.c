#include <inttypes.h>
#include <sched.h>
#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/url.h"
#include "proto/settings.h"

const struct field host_settings[] = {
	{ "database", FIELD_TEXT, "URL", "share a queue in PostgreSQL, instead of using SQLite" },
	{ "no_worker", FIELD_BOOL, NULL, "start no workers: they are run elsewhere",
	    .preset = "no" },
	{ "lease_ms", FIELD_DURATION, "D", "a host that is silent this long loses its jobs",
	    .min = 2 * SECOND, .max = HOUR, .preset = "60s" },
	{ "drain_ms", FIELD_DURATION, "D", "how long running jobs may go on after a stop",
	    .preset = "30s" },
	{ "kill_grace_ms", FIELD_DURATION, "D", "the time between TERM and KILL", .max = DAY,
	    .preset = "5s" },
	{ "default_timeout_ms", FIELD_DURATION, "D|none", "the timeout of jobs that give none",
	    .min = 1, .zero = "none", .preset = "1h" },
	{ "on_failure", FIELD_NAME, "TASK", "submitted for a dead job that names no task itself" },
	{ "retention_ms", FIELD_DURATION, "D|forever", "how long finished jobs are kept", .min = 1,
	    .zero = "forever", .preset = "30d" },
	{ "socket_group", FIELD_NAME, "GROUP", "let this group's members operate on jobs" },
	{ "host_name", FIELD_NAME, "NAME", "this host's name in the queue and the audit log" },
	{ "log_level", FIELD_CHOICE, "info|debug", "how much the supervisor logs",
	    .choices = (const char *const[]){ "info", "debug", NULL }, .preset = "info" },
	{ "log_size", FIELD_SIZE, "SIZE|none", "the size at which drover.log is rotated",
	    .min = 1024, .max = INT64_MAX, .zero = "none", .preset = "50M" },
	{ "log_files", FIELD_INT, "N", "how many rotated logs to keep", .max = 1000,
	    .preset = "10" },
	{ "metrics_listen", FIELD_NAME, "[ADDR:]PORT", "serve Prometheus metrics over HTTP" },
	{ "http_listen", FIELD_NAME, "[ADDR:]PORT", "serve the API and webhooks, to tokens" },
	{ "rpc_listen", FIELD_NAME, "[ADDR:]PORT",
	    "serve remote clients and workers, with tokens" },
	{ "tls_cert", FIELD_PATH, "FILE", "the certificate for those two, in PEM" },
	{ "tls_key", FIELD_PATH, "FILE", "its key" },
	{ "plain_text", FIELD_BOOL, NULL, "let them leave this host without TLS" },
	{ "public_url", FIELD_NAME, "URL", "the address of http_listen behind a proxy" },
	{ 0 },
};

const struct field pool_settings[] = {
	{ "workers", FIELD_INT, "N", "how many worker processes to run", .max = 1000,
	    .preset = "1" },
	{ "concurrency", FIELD_INT, "N", "slots in each worker (default: the number of cores)",
	    .min = 1, .max = 100000 },
	{ "queue", FIELD_NAME, "QUEUE", "take jobs from this queue only (default: all)",
	    FIELD_LIST },
	{ "allow_shell_jobs", FIELD_BOOL, NULL,
	    "run programs and shell commands that clients submit", .preset = "no" },
	{ "restart_delay_ms", FIELD_DURATION, "D",
	    "the wait after a worker's second crash in a row", .min = 1, .preset = "1s" },
	{ "restart_delay_max_ms", FIELD_DURATION, "D", "where that wait stops doubling", .min = 1,
	    .preset = "60s" },
	{ "stable_after_ms", FIELD_DURATION, "D", "a run this long resets a worker's crash count",
	    .min = 1, .preset = "5m" },
	{ "max_crashes", FIELD_INT, "N", "give up after N crashes in a row of one worker; 0: never",
	    .max = INT32_MAX, .preset = "0" },
	{ "heartbeat_timeout_ms", FIELD_DURATION, "D", "a worker silent this long is replaced",
	    .min = 100, .max = HOUR, .preset = "15s" },
	{ "max_rss", FIELD_SIZE, "SIZE|none", "a worker over this size drains and is replaced",
	    .min = 1, .max = INT64_MAX, .zero = "none" },
	{ "nice", FIELD_INT, "N", "the workers' scheduling priority", .min = -20, .max = 19 },
	{ 0 },
};

const struct field config_file_fields[] = {
	{ "config", FIELD_PATH, "FILE", "read this file instead of drover.conf" },
	{ 0 },
};

const struct field restart_fields[] = {
	{ "pool", FIELD_NAME, "POOL", "replace only this pool's workers" },
	{ 0 },
};

const struct field stop_fields[] = {
	{ "drain_ms", FIELD_DURATION, "D", "how long running jobs may go on" },
	{ "forever", FIELD_BOOL, NULL, "let them all finish", FIELD_NO_OPTION },
	{ 0 },
};

char *
setting_variable(const struct field *f)
{
	g_autofree char *option = field_option(f);
	g_autofree char *name = g_strdelimit(g_ascii_strup(option, -1), "-", '_');

	return g_strconcat(
	    strcmp(f->key, "concurrency") == 0 ? "DROVER_WORKER_" : "DROVER_", name, NULL);
}

bool
setting_from_env(const struct field *f, json_t *map, char **warning, GError **err)
{
	g_autofree char *name = setting_variable(f);
	g_autoptr(GError) why = NULL;
	const char *text = g_getenv(name);

	if (!text || !*text || json_object_get(map, f->key) ||
	    field_parse(f, text, NULL, map, &why))
		return true;
	if (strcmp(f->key, "concurrency") != 0)
		return fail(err, ERR_INVALID, "%s: %s", name, why->message);
	/* An init script's typing mistake should slow the queue, not stop it. */
	set_int(map, f->key, 1);
	if (warning)
		*warning = g_strdup_printf("%s: %s; USING A CONCURRENCY OF 1", name, why->message);
	return true;
}

bool
settings_from_env(json_t *map, char **warning, GError **err)
{
	for (field_tables t = FIELD_TABLES(SETTINGS); *t; t++)
		for (const struct field *f = *t; f->key; f++)
			if (!setting_from_env(f, map, warning, err))
				return false;
	return true;
}

bool
settings_check_flags(const json_t *flags, GError **err)
{
	const char *url = get_str(flags, "database");
	g_autofree char *shown = url ? url_redact_password(url) : NULL;

	if (g_strcmp0(url, shown) != 0)
		return fail(err, ERR_INVALID,
		    "--database holds a password, which every user could read in ps; put it in "
		    "~/.pgpass or PGPASSWORD, or the URL in DROVER_DATABASE or the file");
	return true;
}

void
settings_split_queues(json_t *map)
{
	json_t *given = json_object_get(map, "queue"), *item;
	size_t i;

	if (!given)
		return;

	json_t *queues = json_array();

	json_array_foreach (given, i, item) {
		g_auto(GStrv) names = g_strsplit(json_string_value(item), ",", -1);

		for (char **name = names; *name; name++)
			if (*g_strstrip(*name) && !list_has(queues, *name))
				json_array_append_new(queues, value_str(*name));
	}
	json_object_set_new(map, "queue", queues);
}

/* Returns a value as a person would type it.  Unless exact is set, a duration may be rounded. */
static char *
format_value(const struct field *f, const json_t *value, bool exact)
{
	int64_t n = json_integer_value(value);

	if (json_is_array(value)) {
		GString *list = g_string_new(NULL);

		for (size_t i = 0; i < json_array_size(value); i++)
			g_string_append_printf(list, "%s%s", i ? "," : "",
			    json_string_value(json_array_get(value, i)));
		return g_string_free(list, false);
	}
	if (json_is_string(value))
		return g_strdup(json_string_value(value));
	if (json_is_boolean(value))
		return g_strdup(json_is_true(value) ? "yes" : "no");
	if (!json_is_integer(value))
		return g_strdup("unset");
	if (n == 0 && f->zero)
		return g_strdup(f->zero);
	if (f->type == FIELD_DURATION && !exact)
		return g_strdup(duration_text(n).s);
	return g_strdup_printf("%" PRId64 "%s", n, f->type == FIELD_DURATION ? "ms" : "");
}

char *
setting_text(const struct field *f, const json_t *value)
{
	g_autofree char *text = format_value(f, value, false);

	return strcmp(f->key, "database") == 0 ? url_redact_password(text) : g_steal_pointer(&text);
}

/* Appends --option or --option=value. */
static void
add_flag(GPtrArray *argv, const struct field *f, const json_t *value)
{
	g_autofree char *option = field_option(f);
	g_autofree char *text = format_value(f, value, true);

	if (json_is_true(value))
		g_ptr_array_add(argv, g_strconcat("--", option, NULL));
	else
		g_ptr_array_add(argv, g_strconcat("--", option, "=", text, NULL));
}

void
settings_to_argv(const json_t *map, GPtrArray *argv)
{
	for (field_tables t = FIELD_TABLES(SETTINGS); *t; t++) {
		for (const struct field *f = *t; f->key; f++) {
			const json_t *value = json_object_get(map, f->key);

			if (value && !json_is_array(value))
				add_flag(argv, f, value);
			for (size_t i = 0; i < json_array_size(value); i++)
				add_flag(argv, f, json_array_get(value, i));
		}
	}
}

json_t *
settings_redact(const json_t *map)
{
	json_t *copy = json_copy((json_t *)map);
	const char *url = get_str(map, "database");

	if (url) {
		g_autofree char *shown = url_redact_password(url);

		set_str(copy, "database", shown);
	}
	return copy;
}

int64_t
default_concurrency(void)
{
	cpu_set_t set;

	return sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set) :
							     g_get_num_processors();
}
