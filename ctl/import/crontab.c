#include <string.h>

#include "ctl/import/crontab.h"
#include "lib/base/error.h"
#include "lib/cron/cron.h"
#include "lib/cron/zone.h"

#define BLANKS " \t"

struct reader {
	const char *name;
	int line;
	bool system_format;
	json_t *env; /* the assignments so far */
	json_t *entries;
	json_t *warnings;
};

static const struct {
	const char *variable, *warning;
} unsupported[] = {
	{ "MAILTO",
	    "Drover sends no mail; droverctl logs shows a job's output, and the on-failure "
	    "setting runs a task when one fails" },
	{ "RANDOM_DELAY", "jobs start on time, with no random delay" },
};

static const char *
skip_blanks(const char *p)
{
	return p + strspn(p, BLANKS);
}

static const char *
skip_word(const char *p)
{
	return skip_blanks(p + strcspn(p, BLANKS));
}

static char *
copy_trimmed(const char *start, const char *end)
{
	return g_strchomp(g_strndup(start, end - start));
}

/* A variable's value, or NULL if it is unset or empty. */
static const char *
variable(const struct reader *r, const char *name)
{
	const char *value = get_str(r->env, name);

	return value != NULL && value[0] != '\0' ? value : NULL;
}

/* Quotes around the whole value keep its outer blanks.  Nothing is expanded. */
static bool
unquote(char *value, GError **err)
{
	size_t len = strlen(value);

	if (value[0] != '"' && value[0] != '\'')
		return true;
	if (len < 2 || value[len - 1] != value[0])
		return fail(err, ERR_INVALID,
		    "the value opens with %c and must end with it; a comment needs a line of its "
		    "own",
		    value[0]);
	memmove(value, value + 1, len - 2);
	value[len - 2] = '\0';
	return true;
}

static bool
read_assignment(struct reader *r, const char *line, const char *equals, GError **err)
{
	g_autofree char *name = copy_trimmed(line, equals);
	g_autofree char *value = g_strstrip(g_strdup(equals + 1));

	if (name[0] == '\0' || !g_utf8_validate(name, -1, NULL))
		return fail(
		    err, ERR_INVALID, "an assignment needs a name, as in PATH=/usr/bin:/bin");
	if (!unquote(value, err))
		return false;
	set_str(r->env, name, value);
	if (value[0] == '\0')
		return true;

	if (strcmp(name, "CRON_TZ") == 0) {
		g_autoptr(GTimeZone) zone = zone_open(value, err);

		return zone != NULL;
	}
	for (size_t i = 0; i < G_N_ELEMENTS(unsupported); i++)
		if (strcmp(name, unsupported[i].variable) == 0)
			json_array_append_new(r->warnings,
			    value_printf("%s:%d: %s has no effect: %s", r->name, r->line, name,
				unsupported[i].warning));
	return true;
}

/* The first bare % ends the command, and the later ones end the lines of its input. */
static void
split_at_percent(const char *p, GString *command, GString *input)
{
	GString *out = command;

	for (; *p != '\0'; p++) {
		if (p[0] == '\\' && p[1] != '\0') {
			if (*++p != '%')
				g_string_append_c(out, '\\');
			g_string_append_c(out, *p);
		} else if (*p != '%') {
			g_string_append_c(out, *p);
		} else if (out == input) {
			g_string_append_c(out, '\n');
		} else {
			out = input;
		}
	}
	if (input->len > 0 && input->str[input->len - 1] != '\n')
		g_string_append_c(input, '\n');
}

static bool
read_command(const struct reader *r, const char *text, json_t *entry, GError **err)
{
	g_autoptr(GString) command = g_string_new(NULL);
	g_autoptr(GString) input = g_string_new(NULL);
	const char *shell = variable(r, "SHELL");
	const char *home = variable(r, "HOME");

	split_at_percent(text, command, input);
	if (command->len == 0)
		return fail(err, ERR_INVALID, "there is no command after the %s",
		    r->system_format ? "time and the user" : "time");

	if (shell == NULL || strcmp(shell, "/bin/sh") == 0)
		set_str(entry, "shell", command->str);
	else
		json_object_set_new(entry, "argv",
		    json_pack("[oso]", value_str(shell), "-c", value_str(command->str)));
	if (input->len > 0)
		set_str(entry, "stdin", input->str);
	if (home != NULL && home[0] == '/')
		set_str(entry, "cwd", home);
	if (json_object_size(r->env) > 0)
		json_object_set_new(entry, "env", json_copy(r->env));
	return true;
}

static int
words_of_time(const char *line)
{
	if (line[0] != '@')
		return CRON_FIELDS;
	return g_ascii_strncasecmp(line, "@every", strlen("@every")) == 0 ? 2 : 1;
}

static bool
read_entry(struct reader *r, const char *line, GError **err)
{
	g_autoptr(json_t) entry = json_pack("{si}", "line", r->line);
	const char *zone = variable(r, "CRON_TZ");
	const char *rest = line;

	for (int i = words_of_time(line); i > 0; i--)
		rest = skip_word(rest);

	g_autofree char *expr = g_strdelimit(copy_trimmed(line, rest), "\t", ' ');
	g_autoptr(cron_t) cron = cron_parse(expr, zone != NULL ? zone : "UTC", err);

	if (cron == NULL)
		return false;
	set_str(entry, "expr", expr);
	if (zone != NULL)
		set_str(entry, "tz", zone);
	if (r->system_format) {
		g_autofree char *user = copy_trimmed(rest, skip_word(rest));

		set_str(entry, "user", user);
		rest = skip_word(rest);
	}
	if (!read_command(r, rest, entry, err))
		return false;
	json_array_append(r->entries, entry);
	return true;
}

static bool
read_line(struct reader *r, const char *line, GError **err)
{
	line = skip_blanks(line);
	if (line[0] == '\0' || line[0] == '#')
		return true;

	const char *after_word = skip_blanks(line + strcspn(line, BLANKS "="));

	if (after_word[0] == '=')
		return read_assignment(r, line, after_word, err);
	if (g_ascii_isalpha(line[0]))
		return fail(err, ERR_INVALID,
		    "this is neither NAME=VALUE nor a time and a command; a comment starts with #");
	return read_entry(r, line, err);
}

json_t *
crontab_parse(
    const char *name, char *const *lines, bool system_format, json_t *warnings, GError **err)
{
	g_autoptr(json_t) env = json_object();
	g_autoptr(json_t) entries = json_array();
	struct reader r = { name, 1, system_format, env, entries, warnings };

	for (; lines[r.line - 1] != NULL; r.line++) {
		if (!read_line(&r, lines[r.line - 1], err)) {
			g_prefix_error(err, "%s:%d: ", name, r.line);
			return NULL;
		}
	}
	return g_steal_pointer(&entries);
}
