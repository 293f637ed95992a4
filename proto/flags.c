#include <stdio.h>
#include <string.h>

#include "lib/base/error.h"
#include "proto/flags.h"

static const struct field *
find_by_letter(field_tables tables, char letter)
{
	for (; *tables; tables++) {
		for (const struct field *f = *tables; f->key; f++) {
			if (f->letter == letter)
				return f;
		}
	}
	return NULL;
}

/* The long option that a letter stands for in other tools, if this command has it; or NULL. */
static char *
usual_meaning(field_tables tables, char letter)
{
	static const struct {
		char letter;
		const char *key;
	} usual[] = { { 'n', "limit" }, { 'n', "dry_run" }, { 'q', "queue" }, { 's', "state" },
		{ 'p', "priority" }, { 't', "timeout_ms" }, { 'e', "env" }, { 'c', "shell" },
		{ 'H', "headers" }, { 'X', "method" }, { 'a', "all" } };

	for (size_t i = 0; i < G_N_ELEMENTS(usual); i++)
		if (usual[i].letter == letter && field_by_key(tables, usual[i].key))
			return field_option(field_by_key(tables, usual[i].key));
	return NULL;
}

/* As in tail -n20. */
static bool
has_attached_number(const char *word)
{
	return word[1] && word[1] != '-' && word[2] && !word[2 + strspn(word + 2, G_CSET_DIGITS)];
}

const struct field *
flag_find(const struct flag_syntax *syntax, const char *word, GError **err)
{
	/* The value stays out of messages, because it may be a secret. */
	g_autofree char *name = g_strndup(word, strcspn(word, "="));
	g_autofree char *nearest = NULL;
	const struct field *f = NULL;

	if (name[1] == '-')
		f = field_by_option(syntax->tables, name + 2, &nearest);
	else if (strlen(name) == 2 || has_attached_number(word))
		f = find_by_letter(syntax->tables, name[1]);
	else if (field_by_option(syntax->tables, name + 1, &nearest))
		nearest = g_strdup(name + 1); /* a long option, typed with one dash */

	g_autofree char *usual = f || nearest ? NULL : usual_meaning(syntax->tables, name[1]);

	if (!f && nearest)
		fail(err, ERR_INVALID, "unknown option %s; did you mean --%s?", name, nearest);
	else if (usual)
		fail(err, ERR_INVALID, "unknown option %s; did you mean --%s? If not, %s", name,
		    usual, syntax->advice);
	else if (!f)
		fail(err, ERR_INVALID, "unknown option %s; %s", name, syntax->advice);
	return f;
}

static bool
can_be_value(const struct flag_syntax *syntax, const char *word)
{
	if (!word)
		return false;
	if (!syntax->detect_missing_value || !g_str_has_prefix(word, "--"))
		return true;
	return strcmp(word, "--") != 0 && !flag_find(syntax, word, NULL);
}

bool
flag_read(const struct flag_syntax *syntax, char ***words, struct flag *flag, GError **err)
{
	const char *equals = strchr(**words, '=');

	*flag = (struct flag){ flag_find(syntax, **words, err) };
	if (!flag->field)
		return false;
	if (equals)
		flag->value = equals + 1;
	else if (has_attached_number(**words))
		flag->value = **words + 2;
	else if (flag->field->type != FIELD_BOOL && can_be_value(syntax, (*words)[1]))
		flag->value = *++*words;
	return true;
}

/* Reads one of a daemon's options into map, and moves *words as flag_read() does. */
static bool
parse_daemon_option(field_tables tables, char ***words, json_t *map, GError **err)
{
	const struct flag_syntax syntax = { tables, "see --help" };
	g_autofree char *name = g_strndup(**words, strcspn(**words, "="));
	struct flag flag;

	if (strcmp(**words, "-h") == 0) {
		set_bool(map, "help", true);
		return true;
	}

	/* A stray word may be a URL with a password, so the error repeats only its start. */
	if (!g_str_has_prefix(name, "--"))
		return fail(err, ERR_INVALID,
		    "unexpected argument '%.*s'; this takes only --options, and commands are for "
		    "droverctl",
		    (int)strcspn(name, ": "), name);
	if (!flag_read(&syntax, words, &flag, err))
		return false;
	if (!flag.value && flag.field->type != FIELD_BOOL)
		return fail(
		    err, ERR_INVALID, "%s needs a value: %s %s", name, name, flag.field->arg);
	if (field_parse(flag.field, flag.value ? flag.value : "yes", NULL, map, err))
		return true;
	g_prefix_error(err, "%s: ", name);
	return false;
}

bool
flags_parse(field_tables tables, char **words, json_t *map, GError **err)
{
	for (; *words; words++)
		if (!parse_daemon_option(tables, &words, map, err))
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
