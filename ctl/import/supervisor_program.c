#include "ctl/import/supervisor_program.h"

#include <inttypes.h>

#include "ctl/import/supervisor_text.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/os/shell.h"
#include "proto/service.h"

#define NO_LOG "/dev/null"

struct conversion {
	struct import_section *from;
	const struct program_defaults *defaults;
	int64_t first_number; /* numprocs_start */
	json_t *keys;
};

static bool
is_set(const struct conversion *c, const char *key)
{
	return pyini_get(c->from->ini, key);
}

static void
put_number(struct conversion *c, const char *key, int64_t n, const char *unit)
{
	json_object_set_new(c->keys, key, value_printf("%" PRId64 "%s", n, unit));
}

/* Brings the value of one of Supervisor's keys into the range of one of our fields. */
static int64_t
in_range(const struct conversion *c, const char *key, int64_t n, const char *field)
{
	const struct field *f = field_by_key(FIELD_TABLES(service_fields), field);
	int64_t unit = f->type == FIELD_DURATION ? SECOND : 1;
	int64_t nearest = CLAMP(n, field_min(f) / unit, field_max(f) / unit);

	if (nearest != n)
		import_warn(c->from, key, "Drover's limit is %" PRId64 ", which is used", nearest);
	return nearest;
}

/* Whether a line of our file can hold this value as it is.  If not, the shell must make it. */
static bool
fits_a_line(const char *value)
{
	return !strpbrk(value, "\t\n" PROCESS_NUM_MARKS) &&
	    !g_regex_match_simple("^[ '\"#;]| [#;]| $", value, 0, 0);
}

static const char *
absolute_path(const struct conversion *c, const char *key, const char *path)
{
	const char *base = c->defaults->directory;

	if (g_path_is_absolute(path))
		return path;
	if (!base)
		import_warn(c->from, key,
		    "it is relative to where Supervisor starts, which is taken "
		    "to be the present directory");

	g_autofree char *absolute = g_canonicalize_filename(path, base);

	return g_string_chunk_insert(c->from->import->strings, absolute);
}

static void
append_word(const struct conversion *c, GString *command, const char *before, const char *word)
{
	g_string_append(command, before);
	supervisor_append_word(command, word, c->first_number);
}

static void
convert_directory(struct conversion *c, GString *command)
{
	const char *directory = import_text(c->from, "directory", c->defaults->directory);

	if (!directory)
		return;
	directory = absolute_path(c, "directory", directory);
	if (fits_a_line(directory)) {
		set_str(c->keys, "cwd", directory);
	} else {
		append_word(c, command, "cd ", directory);
		g_string_append(command, " && ");
	}
}

/* The shell would drop a variable such as app.mode, so env(1) sets those too. */
static void
convert_variables(struct conversion *c, json_t *vars, GString *command)
{
	g_autoptr(json_t) lines = json_array();
	g_autoptr(GString) others = g_string_new(NULL);
	const char *name;
	json_t *value;

	json_object_foreach (vars, name, value) {
		g_autofree char *pair = g_strconcat(name, "=", json_string_value(value), NULL);

		if (shell_is_assignment(pair) && fits_a_line(json_string_value(value)))
			json_array_append_new(lines, value_str(pair));
		else
			append_word(c, others, " ", pair);
	}
	if (json_array_size(lines) > 0)
		json_object_set(c->keys, "env", lines);
	if (others->len > 0)
		g_string_append_printf(command, "/usr/bin/env --%s ", others->str);
}

/* The variables are read first, because the command and the paths may refer to them. */
static void
convert_command(struct conversion *c)
{
	g_autoptr(json_t) vars = json_copy(c->defaults->environment);
	g_autoptr(GString) command = g_string_new(NULL);
	g_autoptr(GError) err = NULL;

	set_str(c->keys, "command", ""); /* so that it is printed first */
	import_environment(c->from, import_text(c->from, "environment", NULL), vars);
	convert_directory(c, command);
	convert_variables(c, vars, command);

	g_auto(GStrv) words = supervisor_split_command(import_text(c->from, "command", ""), &err);

	if (!words || !*words)
		import_fail(c->from, "command", "%s", err ? err->message : "it needs a command");
	for (char **word = words; word && *word; word++)
		append_word(c, command, word == words ? "" : " ", *word);
	set_str(c->keys, "command", command->str);
}

static void
convert_user_and_umask(struct conversion *c)
{
	const char *user = import_text(c->from, "user", c->defaults->user);
	const char *mask = import_text(c->from, "umask", c->defaults->umask);

	if (user && !fits_a_line(user))
		import_fail(c->from, "user", "this is not a user's name; write it without quotes");
	if (user)
		set_str(c->keys, "user", user);
	if (mask)
		set_str(c->keys, "umask", mask + (g_str_has_prefix(mask, "0o") ? 2 : 0));
}

static enum restart_mode
restart_mode(const struct conversion *c)
{
	const char *text = import_text(c->from, "autorestart", "unexpected");

	if (g_ascii_strcasecmp(text, "unexpected") != 0)
		return import_bool(c->from, "autorestart", true) ? RESTART_ALWAYS : RESTART_NEVER;
	return *import_text(c->from, "exitcodes", "0") ? RESTART_ON_FAILURE : RESTART_ALWAYS;
}

/*
 * Supervisor gives up after startretries + 1 runs in a row that are shorter than startsecs.  We
 * also count the crash that ends a longer run, so a limit of 1 would never restart anything.
 */
static void
convert_restarts(struct conversion *c)
{
	const struct field *restart = field_by_key(FIELD_TABLES(service_fields), "restart");
	g_autofree char *codes = g_strdup(import_text(c->from, "exitcodes", ""));
	int64_t seconds =
	    in_range(c, "startsecs", import_int(c->from, "startsecs", 1), "ready_after_ms");
	int64_t retries = import_int(c->from, "startretries", 3);
	enum restart_mode mode = restart_mode(c);

	if (is_set(c, "autostart"))
		set_str(
		    c->keys, "autostart", import_bool(c->from, "autostart", true) ? "yes" : "no");
	set_str(c->keys, "restart", restart->choices[mode]);
	if (*g_strstrip(g_strdelimit(codes, "\t\n", ' ')))
		set_str(c->keys, "exit_codes", codes);
	put_number(c, "ready_after", seconds, "s");
	if (seconds > 0 && mode != RESTART_NEVER) {
		put_number(c, "stable_after", seconds, "s");
		put_number(c, "max_crashes", CLAMP(retries + 1, 2, INT32_MAX), "");
	} else if (seconds > 0 && retries > 0 && is_set(c, "startretries")) {
		import_warn(c->from, "startretries",
		    "not carried over; with restart = never, a failed start is not tried again");
	}
}

static void
convert_stopping(struct conversion *c)
{
	g_autofree char *name = g_ascii_strup(import_text(c->from, "stopsignal", "TERM"), -1);
	int64_t wait = import_int(c->from, "stopwaitsecs", 10);

	if (is_set(c, "stopsignal"))
		set_str(c->keys, "stop_signal", g_strstrip(name));
	if (is_set(c, "stopwaitsecs"))
		put_number(
		    c, "stop_timeout", in_range(c, "stopwaitsecs", wait, "stop_timeout_ms"), "s");
	if (import_bool(c->from, "stopasgroup", false))
		set_str(c->keys, "stop_group", "yes");
	if (!import_bool(c->from, "killasgroup", true))
		import_warn(c->from, "killasgroup",
		    "not carried over; a service that stops leaves no process behind");
}

/* One of a program's two streams. */
struct stream {
	const char *file_key, *size_key, *files_key;
	const char *log; /* as our key "log" has it, or NULL for the default */
	int64_t size, files;
};

static const char *
log_of(const struct conversion *c, const char *key)
{
	const char *path = import_text(c->from, key, "auto");
	g_autofree char *word = g_ascii_strdown(path, -1);

	if (strcmp(word, "none") == 0 || strcmp(word, "off") == 0)
		return NO_LOG;
	if (g_regex_match_simple("^/(dev/std(out|err)|(dev|proc/\\w+)/fd/[12])$", path, 0, 0))
		return "stdout";
	if (strcmp(word, "auto") == 0)
		return NULL;
	if (strpbrk(path, PROCESS_NUM_MARKS))
		import_warn(c->from, key, "not carried over; all instances write to one log");
	else if (!*path || *path == '~' || strcmp(word, "syslog") == 0 || !fits_a_line(path))
		import_warn(
		    c->from, key, "not carried over; set \"log\" to a plain, absolute path");
	else
		return absolute_path(c, key, path);
	return NULL;
}

static struct stream
read_stream(const struct conversion *c, const char *file, const char *size, const char *files)
{
	return (struct stream){ file, size, files, log_of(c, file),
		import_size(c->from, size, 50 << 20), import_int(c->from, files, 10) };
}

/* A log that was asked for beats the default, which beats none. */
static int
rank(const struct stream *s)
{
	return !s->log ? 1 : strcmp(s->log, NO_LOG) == 0 ? 0 : 2;
}

static void
put_log(struct conversion *c, const struct stream *s)
{
	if (s->log)
		set_str(c->keys, "log", s->log);
	if (g_strcmp0(s->log, "stdout") == 0 || rank(s) == 0)
		return;
	if (s->size == 0)
		set_str(c->keys, "log_size", "none");
	else if (is_set(c, s->size_key) && s->size % (1 << 20) == 0)
		put_number(c, "log_size", s->size >> 20, "M");
	else if (is_set(c, s->size_key))
		put_number(c, "log_size", in_range(c, s->size_key, s->size, "log_size"), "");
	if (is_set(c, s->files_key))
		put_number(c, "log_files", in_range(c, s->files_key, s->files, "log_files"), "");
}

static void
convert_log(struct conversion *c)
{
	struct stream out =
	    read_stream(c, "stdout_logfile", "stdout_logfile_maxbytes", "stdout_logfile_backups");
	struct stream err =
	    read_stream(c, "stderr_logfile", "stderr_logfile_maxbytes", "stderr_logfile_backups");
	bool redirected = import_bool(c->from, "redirect_stderr", false);
	const struct stream *kept = !redirected && rank(&err) > rank(&out) ? &err : &out;
	const struct stream *other = kept == &out ? &err : &out;

	put_log(c, kept);
	if (!redirected && other->log && g_strcmp0(other->log, kept->log) != 0)
		import_warn(c->from, other->file_key,
		    "not carried over; both streams go to one log, whose lines name their stream");
}

/* What Drover would refuse is found now, while the line that it came from is known. */
static void
check_keys(const struct conversion *c)
{
	static const char *const origins[][2] = { { "cwd", "directory" },
		{ "exit_codes", "exitcodes" }, { "stop_signal", "stopsignal" },
		{ "log", "stdout_logfile" }, { "instances", "numprocs" } };
	g_autoptr(json_t) section = json_object();
	g_autoptr(GError) err = NULL;
	struct service_config *config = NULL;
	const char *key;
	json_t *value;

	json_object_foreach (c->keys, key, value) {
		g_autofree char *nearest = NULL;
		const struct field *f =
		    field_by_option(FIELD_TABLES(service_fields), key, &nearest);

		if (json_is_string(value) &&
		    !field_parse(f, json_string_value(value), NULL, section, &err))
			break;
	}
	if (!err && (config = service_config_new("imported", section, &key, &err))) {
		service_config_free(config);
		return;
	}
	for (size_t i = 0; i < G_N_ELEMENTS(origins); i++)
		if (g_strcmp0(key, origins[i][0]) == 0)
			key = origins[i][1];
	import_fail(c->from, key, "%s", err->message);
}

json_t *
supervisor_program(struct import_section *s, const struct program_defaults *defaults)
{
	int64_t count = import_int(s, "numprocs", 1), first = import_int(s, "numprocs_start", 0);

	if (count < 1) {
		import_warn(s, "numprocs", "it has no processes, so it is left out");
		return NULL;
	}

	struct conversion c = { s, defaults, first, json_object() };

	set_int(s->names, "numprocs", count);
	set_int(s->names, "process_num", first);
	s->many = count > 1;
	convert_command(&c);
	convert_user_and_umask(&c);
	if (s->many)
		put_number(&c, "instances", count, "");
	convert_restarts(&c);
	convert_stopping(&c);
	convert_log(&c);
	check_keys(&c);

	const char *name = get_str(s->names, "program_name");

	if (strcmp(import_text(s, "process_name", name), name) != 0 && !s->many)
		import_warn(
		    s, "process_name", "not carried over; a service has its section's name");
	import_warn_of_unused(s);
	return c.keys;
}
