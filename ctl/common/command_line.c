/*
 * The words are read twice.  Options may come before the command's name, and only an option's field
 * says whether the next word is its value.  So the first pass finds the name using the options of
 * all commands, and the second reads the line with those of the command that it found.
 */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "ctl/common/command_line.h"
#include "ctl/ui/output.h"
#include "proto/files/dir.h"
#include "proto/flags.h"
#include "proto/job.h"

const struct field global_fields[] = {
	{ "dir", FIELD_TEXT, "DIR", "Drover's directory, instead of DROVER_DIR", .min = 1 },
	{ "system", FIELD_BOOL, NULL, "use " SYSTEM_DIR },
	{ "json", FIELD_BOOL, NULL, "print JSON" },
	{ "help", FIELD_BOOL, NULL, "explain the command, and do nothing", .letter = 'h' },
	{ "version", FIELD_BOOL, NULL, "print the version, and do nothing" },
	{ 0 },
};

GPtrArray *
option_tables(command_table commands, const struct command *command)
{
	const struct command *const one[] = { command, NULL };
	GPtrArray *tables = g_ptr_array_new();

	g_ptr_array_add(tables, (void *)global_fields);
	for (command_table c = command ? one : commands; *c; c++) {
		for (field_tables t = (*c)->options; t && *t; t++)
			g_ptr_array_add(tables, (void *)*t);
	}
	g_ptr_array_add(tables, NULL);
	return tables;
}

/* A lone "-" and negative numbers are operands.  -0 is an option, as for xargs. */
static bool
is_option(const char *word)
{
	return word[0] == '-' && word[1] != '\0' &&
	    (!g_ascii_isdigit(word[1]) || strcmp(word, "-0") == 0);
}

static bool
ends_options(const char *word)
{
	return !word || strcmp(word, "--") == 0;
}

static bool
has_word(char **words, const char *want)
{
	for (; !ends_options(*words); words++) {
		if (strcmp(*words, want) == 0)
			return true;
	}
	return false;
}

/* Finds the one or two words that name the command, among options that may precede them. */
static bool
find_name(command_table commands, char **words, GPtrArray *name, GError **err)
{
	g_autoptr(GPtrArray) tables = option_tables(commands, NULL);
	const struct flag_syntax syntax = { (field_tables)tables->pdata, "see: droverctl --help",
		.detect_missing_value = true };
	struct flag flag;

	for (char **w = words; !ends_options(*w); w++) {
		if (!is_option(*w)) {
			g_ptr_array_add(name, *w);
			if (name->len == 2 || !command_is_family(commands, *w))
				break;
		} else if (!flag_read(&syntax, &w, &flag, err)) {
			return false;
		}
	}
	return true;
}

static bool
read_bytes(const struct field *f, const char *path, json_t *map, GError **err)
{
	bool is_stdin = strcmp(path, "-") == 0;
	FILE *file = is_stdin ? stdin : fopen(path, "re");
	size_t max = f->max ? (size_t)f->max : MESSAGE_MAX;

	if (!file)
		return fail(err, ERR_INVALID, "cannot read %s: %s", path, g_strerror(errno));

	g_autofree char *data = g_malloc(max + 1);
	size_t len = fread(data, 1, max + 1, file);
	int error = ferror(file) ? errno : 0;

	if (!is_stdin)
		fclose(file);
	if (error)
		return fail(err, ERR_INVALID, "cannot read %s: %s", path, g_strerror(error));
	if (len > max)
		return fail(err, ERR_TOO_LARGE, "%s is over the limit of %zu bytes", path, max);
	json_object_set_new(map, f->key, value_bytes(data, len));
	return true;
}

static bool
parse_text(const struct field *f, const char *text, json_t *map, GError **err)
{
	if (!field_parse(f, text, NULL, map, err))
		return false;
	if (f->type == FIELD_JSON && value_text_is_rounded(text))
		print_warning("--%s: " ROUNDED_NUMBER, f->key);
	return true;
}

/* The kernel limits an argument to 128 KiB, so values that can be larger also come as @FILE. */
static bool
parse_value(const struct field *f, const char *text, json_t *map, GError **err)
{
	if (text[0] != '@' || (f->type != FIELD_BYTES && f->type != FIELD_JSON))
		return parse_text(f, text, map, err);
	if (text[1] == '@')
		return field_parse(f, text + 1, NULL, map, err);
	if (f->type == FIELD_BYTES)
		return read_bytes(f, text + 1, map, err);

	g_auto(GStrv) lines = text_read_lines(text + 1, err);
	if (!lines)
		return false;

	g_autofree char *joined = g_strjoinv("\n", lines);
	return parse_text(f, joined, map, err);
}

/* Adds to the error for a word that other tools use for a state, or that a person might. */
static void
suggest_state(const char *word, GError **err)
{
	static const char *const meant[][2] = { { "failed", "dead" }, { "error", "dead" },
		{ "done", "completed" }, { "succeeded", "completed" }, { "success", "completed" },
		{ "finished", "completed" }, { "pending", "waiting" }, { "queued", "waiting" },
		{ "active", "running" }, { "scheduled", "delayed" }, { "retrying", "delayed" } };
	const char *state = text_nearest(word, job_state_names);
	g_autoptr(GError) why = g_steal_pointer(err);

	for (size_t i = 0; i < G_N_ELEMENTS(meant); i++)
		if (g_ascii_strcasecmp(word, meant[i][0]) == 0)
			state = meant[i][1];
	if (state)
		fail(err, why->code, "%s; did you mean --state %s?", why->message, state);
	else
		*err = g_steal_pointer(&why);
}

static bool
set_option(struct ctl *ctl, const struct field *f, const char *value, GError **err)
{
	bool global = field_by_key(FIELD_TABLES(global_fields), f->key) == f;
	json_t *map = global ? ctl->globals : ctl->options;
	g_autofree char *option = field_option(f);
	g_autoptr(json_t) earlier = json_incref(json_object_get(map, f->key));

	if (!value && f->type != FIELD_BOOL)
		return ctl_usage_error(
		    ctl, err, "--%s needs a value: --%s %s", option, option, f->arg);
	if (!value) {
		set_bool(map, f->key, true);
	} else if (!parse_value(f, value, map, err)) {
		if (f->choices == job_state_names)
			suggest_state(value, err);
		g_prefix_error(err, "--%s: ", option);
		return false;
	}

	/* A later value overrides an earlier one, except for names: two locks were both meant. */
	if (earlier && (f->type == FIELD_NAME || f->type == FIELD_PATH) &&
	    !json_equal(earlier, json_object_get(map, f->key)))
		return ctl_usage_error(ctl, err, "--%s can be given only once", option);
	return true;
}

/* Reads the options, operands and program, skipping the name_words words of the command's name. */
static bool
parse_words(struct ctl *ctl, char **w, unsigned name_words, GError **err)
{
	g_autoptr(GPtrArray) tables = option_tables(ctl->commands, ctl->command);
	g_autofree char *advice = g_strdup_printf("%ssee: droverctl %s --help",
	    ctl->command->takes_program ? "a program's own options go after \"--\"; " : "",
	    ctl->command->name);
	const struct flag_syntax syntax = { (field_tables)tables->pdata, advice,
		.detect_missing_value = true };
	struct flag flag;

	for (; !ends_options(*w); w++) {
		if (is_option(*w)) {
			if (!flag_read(&syntax, &w, &flag, err) ||
			    !set_option(ctl, flag.field, flag.value, err))
				return false;
		} else if (name_words > 0) {
			name_words--;
		} else {
			g_ptr_array_add(ctl->operands, *w);
		}
	}

	if (*w && ctl->command->takes_program) {
		ctl->program = w + 1;
		return w[1] || ctl_usage_error(ctl, err, "no program follows \"--\"");
	}
	while (*w && *++w)
		g_ptr_array_add(ctl->operands, *w);
	return true;
}

/* Checks the number of operands, and that the required options were given. */
static bool
check_usage(const struct ctl *ctl, GError **err)
{
	const struct command *c = ctl->command;
	const char *extra = ctl_operand(ctl, (unsigned)c->max_operands);

	if (extra && c->if_too_many)
		return ctl_usage_error(
		    ctl, err, "unexpected argument \"%s\": %s", extra, c->if_too_many);
	if (extra)
		return ctl_usage_error(ctl, err, "unexpected argument \"%s\"", extra);
	if ((int)ctl->operands->len < c->min_operands)
		return ctl_usage_error(ctl, err, "an argument is missing: droverctl %s %.*s",
		    c->name, (int)strcspn(c->usage, "\n"), c->usage);

	for (field_tables t = c->options; t && *t; t++) {
		for (const struct field *f = *t; f->key; f++) {
			if ((f->flags & (FIELD_REQUIRED | FIELD_NO_OPTION)) != FIELD_REQUIRED ||
			    json_object_get(ctl->options, f->key))
				continue;

			g_autofree char *option = field_option(f);
			return ctl_usage_error(ctl, err, "--%s %s is required", option, f->arg);
		}
	}
	return true;
}

bool
command_line_parse(struct ctl *ctl, char **words, GError **err)
{
	/* Look for these first, because they apply even if the rest of the line is wrong. */
	bool help = has_word(words, "--help") || has_word(words, "-h");
	g_autoptr(GPtrArray) name = g_ptr_array_new();

	ctl->json = has_word(words, "--json");
	if (help) {
		ctl->command = command_find(ctl->commands, "help");
		find_name(ctl->commands, words, ctl->operands, NULL);
		return true;
	}
	if (has_word(words, "--version")) {
		ctl->command = command_find(ctl->commands, "version");
		return true;
	}

	if (!find_name(ctl->commands, words, name, err))
		return false;
	if (name->len == 0)
		return fail(err, ERR_INVALID, "no command was given; see: droverctl help");
	g_ptr_array_add(name, NULL);

	g_autofree char *joined = g_strjoinv(" ", (char **)name->pdata);
	ctl->command = command_find(ctl->commands, joined);
	if (!ctl->command)
		return command_unknown(ctl->commands, joined, err);
	if (!parse_words(ctl, words, name->len - 1, err))
		return false;
	if (json_object_get(ctl->globals, "help") || json_object_get(ctl->globals, "version"))
		return ctl_usage_error(
		    ctl, err, "--help and --version are lower case, and take no value");

	ctl->json = get_bool(ctl->globals, "json");
	ctl_choose_dir(ctl);
	return check_usage(ctl, err);
}
