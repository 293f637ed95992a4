#include <stdio.h>
#include <string.h>

#include "lib/base/error.h"
#include "proto/flags.h"

/* Reads the option at *words, and leaves *words at the last word that it used. */
static bool
parse_one(field_tables tables, char ***words, json_t *map, GError **err)
{
	const char *word = strcmp(**words, "-h") == 0 ? "--help" : **words;
	const char *equals = strchrnul(word, '=');
	g_autofree char *name = g_strndup(word, equals - word);
	g_autofree char *nearest = NULL;

	/* It may be a URL with a password, so only its first word is repeated. */
	if (!g_str_has_prefix(name, "--"))
		return fail(err, ERR_INVALID,
		    "unexpected argument '%.*s'; this takes only --options, and commands are for "
		    "droverctl",
		    (int)strcspn(name, ": "), name);

	const struct field *f = field_by_option(tables, name + 2, &nearest);

	if (!f && nearest)
		return fail(
		    err, ERR_INVALID, "unknown option %s; did you mean --%s?", name, nearest);
	if (!f)
		return fail(err, ERR_INVALID, "unknown option %s; see --help", name);

	const char *value = *equals ? equals + 1 : f->type == FIELD_BOOL ? "yes" : *++*words;

	if (!value)
		return fail(err, ERR_INVALID, "%s needs a value: %s %s", name, name, f->arg);
	if (field_parse(f, value, NULL, map, err))
		return true;
	g_prefix_error(err, "%s: ", name);
	return false;
}

bool
flags_parse(field_tables tables, char **words, json_t *map, GError **err)
{
	for (; *words; words++)
		if (!parse_one(tables, &words, map, err))
			return false;
	return true;
}

void
flags_help(field_tables tables)
{
	for (; *tables; tables++) {
		for (const struct field *f = *tables; f->key; f++) {
			g_autofree char *option = field_option(f);
			g_autofree char *usage = g_strjoin(" ", option, f->arg, NULL);

			printf("  --%-27s %s", usage, f->help);
			if (f->preset && f->type != FIELD_BOOL)
				printf(" (default: %s)", f->preset);
			putchar('\n');
		}
	}
}
