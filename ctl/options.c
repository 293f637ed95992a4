/* From the words of a command line to a command, its options and its operands. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "ctl/base/ctl.h"
#include "ctl/base/link.h"
#include "proto/files/dir.h"

const struct field global_fields[] = {
	{ "dir", FIELD_TEXT, "DIR", "Drover's directory, instead of DROVER_DIR", .min = 1 },
	{ "system", FIELD_BOOL, NULL, "use " SYSTEM_DIR },
	{ "json", FIELD_BOOL, NULL, "print JSON" },
	{ "help", FIELD_BOOL, NULL, "explain the command, and do nothing", .letter = 'h' },
	{ "version", FIELD_BOOL, NULL, "print the version, and do nothing" },
	{ 0 },
};

void
ctl_init(struct ctl *ctl)
{
	*ctl = (struct ctl){
		.globals = json_object(),
		.options = json_object(),
		.operands = g_ptr_array_new(),
	};
}

void
ctl_clear(struct ctl *ctl)
{
	link_close(ctl->link);
	json_decref(ctl->globals);
	json_decref(ctl->options);
	g_ptr_array_unref(ctl->operands);
	g_free(ctl->dir);
}

const char *
ctl_operand(const struct ctl *ctl, unsigned n)
{
	return n < ctl->operands->len ? ctl->operands->pdata[n] : NULL;
}

json_t *
ctl_pick(const struct ctl *ctl, const struct field *table)
{
	json_t *map = json_object();

	for (const struct field *f = table; f->key; f++) {
		json_t *value = json_object_get(ctl->options, f->key);

		if (value)
			json_object_set(map, f->key, value);
	}
	return map;
}

bool
ctl_take_operand(struct ctl *ctl, const struct field *table, const char *key, GError **err)
{
	const struct field *f = field_by_key(FIELD_TABLES(table), key);

	if (field_parse(f, ctl_operand(ctl, 0), NULL, ctl->options, err))
		return true;
	g_prefix_error(err, "%s: ", f->arg);
	return false;
}

bool
ctl_misused(const struct ctl *ctl, GError **err, const char *fmt, ...)
{
	va_list ap;

	va_start(ap, fmt);
	g_autofree char *cause = g_strdup_vprintf(fmt, ap);
	va_end(ap);
	return fail(err, ERR_INVALID, "%s; see: droverctl %s --help", cause, ctl->command->name);
}

char *
ctl_self(const struct ctl *ctl)
{
	g_autofree char *usual = dir_choose(NULL, false);

	if (strcmp(usual, ctl->dir) == 0)
		return g_strdup("droverctl");

	g_autofree char *word = text_shell_word(ctl->dir);
	return g_strconcat("droverctl --dir ", word, NULL);
}

GPtrArray *
option_tables(const struct command *command)
{
	const struct command *const one[] = { command, NULL };
	GPtrArray *tables = g_ptr_array_new();

	g_ptr_array_add(tables, (void *)global_fields);
	for (const struct command *const *c = command ? one : commands; *c; c++) {
		for (field_tables t = (*c)->options; t && *t; t++)
			g_ptr_array_add(tables, (void *)*t);
	}
	g_ptr_array_add(tables, NULL);
	return tables;
}

static const struct field *
by_letter(field_tables tables, char letter)
{
	for (; *tables; tables++) {
		for (const struct field *f = *tables; f->key; f++) {
			if (f->letter == letter)
				return f;
		}
	}
	return NULL;
}

const struct field *
option_find(const struct command *command, const char *word, GError **err)
{
	g_autoptr(GPtrArray) all = option_tables(command);
	field_tables tables = (field_tables)all->pdata;
	/* The value stays out of messages: it may be a secret. */
	g_autofree char *option = g_strndup(word, strcspn(word, "="));
	g_autofree char *nearest = NULL;
	const struct field *f = NULL;

	if (option[1] == '-')
		f = field_by_option(tables, option + 2, &nearest);
	else if (strlen(option) == 2)
		f = by_letter(tables, option[1]);
	else if (field_by_option(tables, option + 1, &nearest))
		nearest = g_strdup(option + 1);

	if (f)
		return f;
	if (nearest)
		fail(err, ERR_INVALID, "unknown option %s; did you mean --%s?", option, nearest);
	else if (command && command->takes_program)
		fail(err, ERR_INVALID,
		    "unknown option %s; a program's own options go after \"--\"; see: droverctl %s "
		    "--help",
		    option, command->name);
	else
		fail(err, ERR_INVALID, "unknown option %s; see: droverctl %s%s--help", option,
		    command ? command->name : "", command ? " " : "");
	return NULL;
}

static bool
is_option(const char *word)
{
	return word[0] == '-' && word[1] != '\0' && !g_ascii_isdigit(word[1]);
}

static bool
is_end(const char *word)
{
	return !word || strcmp(word, "--") == 0;
}

/* Whether the next word is this option's value.  In "--queue --json" it was forgotten. */
static bool
value_follows(const struct command *command, const struct field *f, char **word)
{
	if (f->type == FIELD_BOOL || strchr(word[0], '=') || is_end(word[1]))
		return false;
	return !g_str_has_prefix(word[1], "--") || !option_find(command, word[1], NULL);
}

static bool
has_word(char **words, const char *want)
{
	for (; !is_end(*words); words++) {
		if (strcmp(*words, want) == 0)
			return true;
	}
	return false;
}

/* Finds the one or two words that name the command, among options that may precede them. */
static bool
find_name(char **words, GPtrArray *name, GError **err)
{
	for (char **w = words; !is_end(*w); w++) {
		if (!is_option(*w)) {
			g_ptr_array_add(name, *w);
			if (name->len == 2 || !command_is_family(*w))
				break;
			continue;
		}

		const struct field *f = option_find(NULL, *w, err);
		if (!f)
			return false;
		if (value_follows(NULL, f, w))
			w++;
	}
	return true;
}

static bool
read_bytes(const struct field *f, const char *path, json_t *map, GError **err)
{
	FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");
	size_t max = f->max ? (size_t)f->max : MESSAGE_MAX;

	if (!file)
		return fail(err, ERR_INVALID, "cannot read %s: %s", path, g_strerror(errno));

	g_autofree char *data = g_malloc(max + 1);
	size_t len = fread(data, 1, max + 1, file);
	int error = ferror(file) ? errno : 0;

	if (file != stdin)
		fclose(file);
	if (error)
		return fail(err, ERR_INVALID, "cannot read %s: %s", path, g_strerror(error));
	if (len > max)
		return fail(err, ERR_TOO_LARGE, "%s is over the limit of %zu bytes", path, max);
	json_object_set_new(map, f->key, value_bytes(data, len));
	return true;
}

/* The kernel limits an argument to 128 KiB, so values that can be larger also come as @FILE. */
static bool
parse_value(const struct field *f, const char *text, json_t *map, GError **err)
{
	if (text[0] != '@' || (f->type != FIELD_BYTES && f->type != FIELD_JSON))
		return field_parse(f, text, NULL, map, err);
	if (text[1] == '@')
		return field_parse(f, text + 1, NULL, map, err);
	if (f->type == FIELD_BYTES)
		return read_bytes(f, text + 1, map, err);

	g_auto(GStrv) lines = text_read_lines(text + 1, err);
	if (!lines)
		return false;

	g_autofree char *joined = g_strjoinv("\n", lines);
	return field_parse(f, joined, NULL, map, err);
}

static bool
set_option(struct ctl *ctl, const struct field *f, const char *value, GError **err)
{
	bool global = field_by_key(FIELD_TABLES(global_fields), f->key) == f;
	json_t *map = global ? ctl->globals : ctl->options;
	g_autofree char *option = field_option(f);
	g_autoptr(json_t) earlier = json_incref(json_object_get(map, f->key));

	if (!value && f->type != FIELD_BOOL)
		return ctl_misused(ctl, err, "--%s needs a value: --%s %s", option, option, f->arg);
	if (!value) {
		set_bool(map, f->key, true);
	} else if (!parse_value(f, value, map, err)) {
		g_prefix_error(err, "--%s: ", option);
		return false;
	}

	/* A later number overrides an earlier one, but two locks or tags were both meant. */
	if (earlier && (f->type == FIELD_NAME || f->type == FIELD_PATH) &&
	    !json_equal(earlier, json_object_get(map, f->key)))
		return ctl_misused(ctl, err, "--%s can be given only once", option);
	return true;
}

static bool
parse_words(struct ctl *ctl, char **w, unsigned name_words, GError **err)
{
	for (; !is_end(*w); w++) {
		if (!is_option(*w)) {
			if (name_words > 0)
				name_words--;
			else
				g_ptr_array_add(ctl->operands, *w);
			continue;
		}

		const struct field *f = option_find(ctl->command, *w, err);
		const char *equals = strchr(*w, '=');
		const char *value = equals ? equals + 1 : NULL;

		if (!f)
			return false;
		if (value_follows(ctl->command, f, w))
			value = *++w;
		if (!set_option(ctl, f, value, err))
			return false;
	}

	if (*w && ctl->command->takes_program) {
		ctl->program = w + 1;
		return w[1] || ctl_misused(ctl, err, "no program follows \"--\"");
	}
	while (*w && *++w)
		g_ptr_array_add(ctl->operands, *w);
	return true;
}

static bool
check_usage(const struct ctl *ctl, GError **err)
{
	const struct command *c = ctl->command;
	const char *extra = ctl_operand(ctl, (unsigned)c->max_operands);

	if (extra && c->if_too_many)
		return ctl_misused(
		    ctl, err, "unexpected argument \"%s\": %s", extra, c->if_too_many);
	if (extra)
		return ctl_misused(ctl, err, "unexpected argument \"%s\"", extra);
	if ((int)ctl->operands->len < c->min_operands)
		return ctl_misused(ctl, err, "an argument is missing: droverctl %s %.*s", c->name,
		    (int)strcspn(c->usage, "\n"), c->usage);

	for (field_tables t = c->options; t && *t; t++) {
		for (const struct field *f = *t; f->key; f++) {
			if ((f->flags & (FIELD_REQUIRED | FIELD_NO_OPTION)) != FIELD_REQUIRED ||
			    json_object_get(ctl->options, f->key))
				continue;

			g_autofree char *option = field_option(f);
			return ctl_misused(ctl, err, "--%s %s is required", option, f->arg);
		}
	}
	return true;
}

bool
ctl_parse(struct ctl *ctl, char **words, GError **err)
{
	/* These are looked for first: they hold even if the rest of the line is wrong. */
	bool help = has_word(words, "--help") || has_word(words, "-h");
	g_autoptr(GPtrArray) name = g_ptr_array_new();

	ctl->json = has_word(words, "--json");
	if (help) {
		ctl->command = command_find("help");
		find_name(words, ctl->operands, NULL);
		return true;
	}
	if (has_word(words, "--version")) {
		ctl->command = command_find("version");
		return true;
	}

	if (!find_name(words, name, err))
		return false;
	if (name->len == 0)
		return fail(err, ERR_INVALID, "no command was given; see: droverctl help");
	g_ptr_array_add(name, NULL);

	g_autofree char *joined = g_strjoinv(" ", (char **)name->pdata);
	ctl->command = command_find(joined);
	if (!ctl->command)
		return command_unknown(joined, err);
	if (!parse_words(ctl, words, name->len - 1, err))
		return false;
	if (json_object_get(ctl->globals, "help") || json_object_get(ctl->globals, "version"))
		return ctl_misused(
		    ctl, err, "--help and --version are lower case, and take no value");

	ctl->json = get_bool(ctl->globals, "json");
	ctl->dir = dir_choose(get_str(ctl->globals, "dir"), get_bool(ctl->globals, "system"));
	return check_usage(ctl, err);
}
