#include <stdio.h>
#include <string.h>

#include "proto/error.h"
#include "proto/settings.h"
#include "supervisord/options.h"

static const struct field own_fields[] = {
	{ "dir", FIELD_PATH, "DIR", "the directory to serve" },
	{ "system", FIELD_BOOL, NULL, "serve the system's directory" },
	{ "check_config", FIELD_BOOL, NULL, "check the settings, and exit" },
	{ "detached", FIELD_BOOL, NULL, "log to drover.log, and report the start on descriptor 3" },
	{ "version", FIELD_BOOL, NULL, "print the version" },
	{ "help", FIELD_BOOL, NULL, "print this" },
	{ 0 },
};

static bool
parse_one(char ***words, json_t *own, json_t *flags, GError **err)
{
	const char *word = strcmp(**words, "-h") == 0 ? "--help" : **words;
	const char *equals = strchrnul(word, '=');
	g_autofree char *name = g_strndup(word, equals - word);
	g_autofree char *nearest = NULL;

	if (!g_str_has_prefix(name, "--"))
		return fail(err, ERR_INVALID,
		    "drover-supervisord takes only --options; for commands, use droverctl");

	const struct field *f =
	    field_by_option(FIELD_TABLES(own_fields, SETTINGS), name + 2, &nearest);

	if (!f && nearest)
		return fail(
		    err, ERR_INVALID, "unknown option %s; did you mean --%s?", name, nearest);
	if (!f)
		return fail(err, ERR_INVALID, "unknown option %s; see --help", name);

	const char *value = *equals ? equals + 1 : f->type == FIELD_BOOL ? "yes" : *++*words;

	if (!value)
		return fail(err, ERR_INVALID, "%s needs a value: %s %s", name, name, f->arg);
	if (field_parse(
		f, value, NULL, field_by_key(FIELD_TABLES(own_fields), f->key) ? own : flags, err))
		return true;
	g_prefix_error(err, "%s: ", name);
	return false;
}

bool
options_parse(char **words, json_t **own, json_t **flags, GError **err)
{
	*own = json_object();
	*flags = json_object();
	for (; *words; words++)
		if (!parse_one(&words, *own, *flags, err))
			return false;
	return true;
}

void
options_help(void)
{
	puts("usage: drover-supervisord [OPTIONS]\n\n"
	     "Runs Drover's supervisor in the foreground; droverctl start runs it detached.\n"
	     "Settings also come from DROVER_* variables and from drover.conf(5).\n");
	for (field_tables t = FIELD_TABLES(own_fields, SETTINGS); *t; t++) {
		for (const struct field *f = *t; f->key; f++) {
			g_autofree char *option = field_option(f);
			g_autofree char *usage = g_strjoin(" ", option, f->arg, NULL);
			bool preset = f->preset && f->type != FIELD_BOOL;

			printf("  --%-27s %s", usage, f->help);
			printf(preset ? " (default: %s)\n" : "\n", f->preset);
		}
	}
	puts("\nExample:\n  drover-supervisord --dir ./queue --concurrency 4 --allow-shell-jobs");
}
