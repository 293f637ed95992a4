/*
 * The hidden complete command.  The shell's completion script calls it with the line being typed,
 * and it prints the candidates, so the script needs no copy of the commands or their options.
 */
#include <inttypes.h>
#include <string.h>

#include "ctl/common/command_line.h"
#include "ctl/ui/output.h"
#include "proto/flags.h"

#define RECENT_JOBS 200

struct completion {
	struct ctl typed;   /* the words before the cursor's, as far as they make sense */
	const char *prefix; /* what a candidate must start with */
	size_t kept_len;    /* the part that the shell keeps, as it splits words at = and : */
	GHashTable *offered;
};

/* Prints a candidate, escaped for the shell, if it matches the prefix and is not a repeat. */
static void
offer(struct completion *c, const char *word)
{
	g_autofree char *shown = text_escape(word);

	if (!word || !g_str_has_prefix(word, c->prefix) || strcmp(shown, word) != 0 ||
	    !g_hash_table_add(c->offered, g_strdup(word)))
		return;
	for (const char *p = word + c->kept_len; *p; p++) {
		if (!g_ascii_isalnum(*p) && (guchar)*p < 0x80 && !strchr("%+,-./:=@_", *p))
			putchar('\\');
		putchar(*p);
	}
	putchar('\n');
}

static void
offer_commands(struct completion *c, const char *family)
{
	for (command_table p = c->typed.commands; *p; p++) {
		const char *name = (*p)->name;
		g_autofree char *first = g_strndup(name, strcspn(name, " "));

		if (family && command_in_family(*p, family)) {
			offer(c, name + strlen(family) + 1);
		} else if (!family && (*p)->group != GROUP_HIDDEN) {
			offer(c, first);
			offer(c, (*p)->alias);
		}
	}
}

static void
offer_options(struct completion *c)
{
	const struct ctl *typed = &c->typed;
	/* Before a command is named, offer the global options.  They are all that help takes. */
	g_autoptr(GPtrArray) tables = option_tables(typed->commands,
	    typed->command ? typed->command : command_find(typed->commands, "help"));

	for (field_tables t = (field_tables)tables->pdata; *t; t++) {
		for (const struct field *f = *t; f->key; f++) {
			g_autofree char *option = field_option(f);
			g_autofree char *word = g_strconcat("--", option, NULL);

			if (!(f->flags & FIELD_NO_OPTION))
				offer(c, word);
		}
	}
}

/* Offers the ids or names of jobs, queues or schedules, which it asks the supervisor for. */
static void
offer_stored(struct completion *c, enum operand kind)
{
	static const struct {
		const char *method, *list, *key;
	} sources[] = {
		[OPERAND_JOB] = { "list", "jobs", "id" },
		[OPERAND_JOB_NAME] = { "list", "jobs", "name" },
		[OPERAND_ALERT] = { "alert.list", "alerts", "name" },
		[OPERAND_TOKEN] = { "token.list", "tokens", "name" },
		[OPERAND_QUEUE] = { "queue.list", "queues", "queue" },
		[OPERAND_SCHEDULE] = { "schedule.list", "schedules", "name" },
		[OPERAND_SERVICE] = { "service.list", "services", "name" },
	};
	g_autoptr(json_t) args = json_object();
	json_t *item;
	size_t i;

	if (kind >= G_N_ELEMENTS(sources) || !sources[kind].method)
		return;
	if (strcmp(sources[kind].method, "list") == 0)
		set_int(args, "limit", RECENT_JOBS);

	g_autoptr(json_t) result =
	    client_retry_until(&c->typed.client, sources[kind].method, args, steady_now(), NULL);
	json_array_foreach (json_object_get(result, sources[kind].list), i, item) {
		const char *name = get_str(item, sources[kind].key);
		g_autofree char *id = g_strdup_printf("%" PRId64, get_int(item, "id", 0));

		offer(c, name ? name : id);
	}
}

static void
offer_values(struct completion *c, const struct field *f)
{
	static const struct {
		const char *key;
		enum operand kind;
	} stored[] = {
		{ "after", OPERAND_JOB },
		{ "job", OPERAND_JOB },
		{ "name", OPERAND_JOB_NAME },
		{ "task", OPERAND_JOB_NAME },
		{ "on_failure", OPERAND_JOB_NAME },
		{ "queue", OPERAND_QUEUE },
		{ "set_queue", OPERAND_QUEUE },
	};

	for (const char *const *choice = f->choices; choice && *choice; choice++)
		offer(c, *choice);
	offer(c, f->zero);
	for (size_t i = 0; i < G_N_ELEMENTS(stored); i++) {
		if (strcmp(f->key, stored[i].key) == 0)
			offer_stored(c, stored[i].kind);
	}
}

static const char *
find_family(command_table commands, char **words)
{
	for (; *words; words++) {
		if (command_is_family(commands, *words))
			return *words;
	}
	return NULL;
}

/* Decides from the words before the cursor what kind of word belongs at it, and offers those. */
static void
offer_all(struct completion *c, char **before, const char *previous)
{
	const struct command *command = c->typed.command;
	const char *equals = c->prefix[0] == '-' ? strchr(c->prefix, '=') : NULL;
	const char *option = equals ? c->prefix : previous;
	g_autoptr(GPtrArray) tables = option_tables(c->typed.commands, command);
	const struct flag_syntax syntax = { (field_tables)tables->pdata, "" };
	const struct field *f = NULL;

	if (option[0] == '-' && (equals || !strchr(option, '=')))
		f = flag_find(&syntax, option, NULL);
	if (equals) {
		c->kept_len -= MIN(c->kept_len, (size_t)(equals + 1 - c->prefix));
		c->prefix = equals + 1;
	}

	if (f && f->type != FIELD_BOOL)
		offer_values(c, f);
	else if (c->prefix[0] == '-')
		offer_options(c);
	else if (!command || command->operand == OPERAND_COMMAND)
		offer_commands(c, find_family(c->typed.commands, before));
	else if ((int)c->typed.operands->len <
	    (command->operand == OPERAND_JOB ||
			(command->operand == OPERAND_SERVICE &&
			    command->max_operands == ANY_NUMBER) ?
		    command->max_operands :
		    1))
		offer_stored(c, command->operand);
}

/* The line's words.  The last is the one at the cursor, even if that is still empty. */
static char **
split_line(const char *line, int *count)
{
	g_autofree char *marked = g_strconcat(line, "x", NULL);
	char **words = NULL;

	if (!g_shell_parse_argv(marked, count, &words, NULL))
		return NULL;
	words[*count - 1][strlen(words[*count - 1]) - 1] = '\0';
	for (int i = 0; i < *count - 1; i++) {
		g_autofree char *word = words[i];

		words[i] = g_str_has_prefix(word, "~/") ?
		    g_strconcat(g_get_home_dir(), word + 1, NULL) :
		    g_steal_pointer(&word);
	}
	return words;
}

static bool
run_complete(struct ctl *ctl, GError **err)
{
	int count = 0;
	g_auto(GStrv) words = split_line(ctl_operand(ctl, 0), &count);
	g_autofree char *replaced = g_shell_unquote(ctl_operand(ctl, 1), NULL);

	if (!words || count < 2 || !replaced)
		return true;

	g_autofree char *current = g_steal_pointer(&words[count - 1]);
	g_autoptr(GHashTable) offered =
	    g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	struct completion c = { .prefix = current, .offered = offered };

	if (g_str_has_suffix(current, replaced))
		c.kept_len = strlen(current) - strlen(replaced);
	ctl_init(&c.typed, ctl->commands);
	command_line_parse(&c.typed, words + 1, NULL);
	if (!c.typed.dir)
		ctl_choose_dir(&c.typed);
	if (text_index((const char *const *)words, "--") < 0)
		offer_all(&c, words + 1, words[count - 2]);
	ctl_clear(&c.typed);
	return true;
}

const struct command cmd_complete = {
	.name = "complete",
	.group = GROUP_HIDDEN,
	.summary = "print what could replace the last word of a command line",
	.usage = "-- LINE WORD",
	.example = "droverctl complete -- 'droverctl list --st' --st",
	.min_operands = 2,
	.max_operands = 2,
	.run = run_complete,
};
