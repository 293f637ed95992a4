#include "ctl/import/crontab_print.h"

#include <inttypes.h>
#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "proto/schedule.h"

static void
add_line(GString *out, const char *key, const char *value)
{
	if (value != NULL)
		g_string_append_printf(out, "%s = %s\n", key, value);
}

static void
add_word(GString *command, const char *word)
{
	g_autofree char *quoted = g_shell_quote(word);

	g_string_append_printf(command, " %s", quoted);
}

/* The file drops blanks around a value, and takes quotes and a # for a mistake. */
static bool
fits_a_line(const char *value)
{
	size_t len = strlen(value);

	return len == 0 ||
	    (!strpbrk(value, "\"'#;") && !g_ascii_isspace(value[0]) &&
		!g_ascii_isspace(value[len - 1]));
}

/* Writes the variables that a line can hold, and returns the others as arguments for env(1). */
static GString *
add_variables(GString *out, json_t *env)
{
	GString *others = g_string_new(NULL);
	const char *name;
	json_t *value;

	json_object_foreach (env, name, value) {
		g_autofree char *pair = g_strconcat(name, "=", json_string_value(value), NULL);

		if (fits_a_line(json_string_value(value)))
			add_line(out, "env", pair);
		else
			add_word(others, pair);
	}
	return others;
}

static void
add_input(GString *command, const char *input)
{
	g_auto(GStrv) lines = g_strsplit(input, "\n", -1);

	g_string_append(command, "printf '%s\\n'");
	for (char **line = lines; line[0] != NULL && line[1] != NULL; line++)
		add_word(command, *line);
	g_string_append(command, " | ");
}

/* A section has only a command for /bin/sh, so its input and another shell are written into it. */
static char *
whole_command(const json_t *entry, const char *variables)
{
	const json_t *argv = json_object_get(entry, "argv");
	const char *input = get_str(entry, "stdin"), *script = schedule_entry_script(entry);

	if (argv == NULL && input == NULL && *variables == '\0')
		return g_strdup(script);

	GString *command = g_string_new(NULL);

	if (input != NULL)
		add_input(command, input);
	g_string_append_printf(command, "exec%s%s", *variables != '\0' ? " env" : "", variables);
	add_word(command, argv != NULL ? json_string_value(json_array_get(argv, 0)) : "/bin/sh");
	g_string_append(command, " -c");
	add_word(command, script);
	return g_string_free(command, false);
}

static void
add_section(GString *out, const json_t *entry, const char *name, const char *own_user)
{
	int64_t jitter = get_int(entry, "jitter_ms", 0);
	g_autoptr(GString) env = g_string_new(NULL);
	g_autoptr(GString) others = add_variables(env, json_object_get(entry, "env"));
	g_autofree char *command = whole_command(entry, others->str);

	g_string_append_printf(out, "%s# line %" PRId64 "\n[schedule %s]\n",
	    out->len > 0 ? "\n" : "", get_int(entry, "line", 0), name);
	add_line(out, "when", get_str(entry, "expr"));
	add_line(out, "tz", get_str(entry, "tz"));
	if (jitter > 0)
		g_string_append_printf(out, "jitter = %" PRId64 "m\n", jitter / MINUTE);
	add_line(out, "command", command);
	add_line(out, "user", str_is(entry, "user", own_user) ? NULL : get_str(entry, "user"));
	add_line(out, "cwd", get_str(entry, "cwd"));
	g_string_append(out, env->str);
	add_line(out, "mail_to", get_str(entry, "mail_to"));
	add_line(out, "mail_on", get_str(entry, "mail_on"));
	g_string_append(out,
	    "overlap = allow\ncatch_up = none\ntimeout = none\nleave_running = yes\n"
	    "no_slot = yes\n");
}

char *
crontab_to_sections(const json_t *entries, const char *source, const char *own_user)
{
	g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	GString *out = g_string_new(NULL);

	for (size_t i = 0; i < json_array_size(entries); i++) {
		char *name = schedule_entry_name(json_array_get(entries, i), source, names);

		g_hash_table_add(names, name);
		add_section(out, json_array_get(entries, i), name, own_user);
	}
	return g_string_free(out, false);
}
