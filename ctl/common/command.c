#include <string.h>

#include "ctl/common/command.h"
#include "lib/base/error.h"
#include "lib/base/text.h"

/* What other tools call a command.  These are not aliases, so that each thing has one name. */
static const struct {
	const char *word, *meant;
} synonyms[] = {
	{ "run", "submit --follow" },
	{ "exec", "submit --follow" },
	{ "add", "submit" },
	{ "enqueue", "submit" },
	{ "show", "get" },
	{ "info", "get" },
	{ "inspect", "get" },
	{ "describe", "get" },
	{ "kill", "cancel" },
	{ "abort", "cancel" },
	{ "ps", "list" },
	{ "ls", "list" },
	{ "jobs", "list" },
	{ "tail", "logs -f" },
	{ "follow", "logs -f" },
	{ "rm", "delete" },
	{ "remove", "delete" },
	{ "rerun", "retry" },
	{ "requeue", "retry" },
	{ "clean", "prune" },
	{ "pause", "queue pause" },
	{ "queues", "queue list" },
	{ "schedules", "schedule list" },
	{ "cron", "schedule list" },
	{ "workers", "status" },
	{ "shutdown", "stop" },
	{ "reread", "reload" },
	{ "update", "reload" },
	{ "queue ls", "queue list" },
	{ "schedule ls", "schedule list" },
	{ "schedule add", "schedule set" },
	{ "schedule create", "schedule set" },
	{ "schedule show", "schedule get" },
	{ "schedule rm", "schedule remove" },
	{ "schedule delete", "schedule remove" },
	{ "service status", "service list" },
	{ "service tail", "service logs -f" },
};

const struct command *
command_find(command_table commands, const char *name)
{
	for (command_table c = commands; *c; c++) {
		if (strcmp((*c)->name, name) == 0 || g_strcmp0((*c)->alias, name) == 0)
			return *c;
	}
	return NULL;
}

bool
command_in_family(const struct command *command, const char *family)
{
	return g_str_has_prefix(command->name, family) && command->name[strlen(family)] == ' ';
}

bool
command_is_family(command_table commands, const char *word)
{
	for (command_table c = commands; *c; c++) {
		if (command_in_family(*c, word))
			return true;
	}
	return false;
}

static bool
unknown_in_family(command_table commands, const char *family, const char *word, GError **err)
{
	g_autoptr(GPtrArray) members = g_ptr_array_new();

	for (command_table c = commands; *c; c++) {
		if (command_in_family(*c, family))
			g_ptr_array_add(members, (char *)(*c)->name + strlen(family) + 1);
	}
	g_ptr_array_add(members, NULL);

	g_autofree char *all = g_strjoinv(", ", (char **)members->pdata);
	if (!word)
		return fail(err, ERR_INVALID, "\"%s\" needs one of: %s", family, all);

	const char *nearest = text_nearest(word, (const char *const *)members->pdata);
	if (nearest)
		return fail(err, ERR_INVALID, "unknown command \"%s %s\"; did you mean \"%s %s\"?",
		    family, word, family, nearest);
	return fail(err, ERR_INVALID, "unknown command \"%s %s\"; \"%s\" takes one of: %s", family,
	    word, family, all);
}

bool
command_unknown(command_table commands, const char *name, GError **err)
{
	g_auto(GStrv) words = g_strsplit(name, " ", 2);
	g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);

	for (size_t i = 0; i < G_N_ELEMENTS(synonyms); i++)
		if (g_ascii_strcasecmp(name, synonyms[i].word) == 0)
			return fail(err, ERR_INVALID,
			    "unknown command \"%s\"; did you mean \"%s\"?", name,
			    synonyms[i].meant);
	if (words[0] && command_is_family(commands, words[0]))
		return unknown_in_family(commands, words[0], words[1], err);

	for (command_table c = commands; *c; c++) {
		if ((*c)->group != GROUP_HIDDEN)
			g_ptr_array_add(names, g_strndup((*c)->name, strcspn((*c)->name, " ")));
		if ((*c)->alias && !strchr((*c)->alias, ' '))
			g_ptr_array_add(names, g_strdup((*c)->alias));
	}
	g_ptr_array_add(names, NULL);

	const char *nearest = text_nearest(name, (const char *const *)names->pdata);
	if (nearest)
		return fail(err, ERR_INVALID, "unknown command \"%s\"; did you mean \"%s\"?", name,
		    nearest);
	return fail(err, ERR_INVALID, "unknown command \"%s\"; see: droverctl help", name);
}
