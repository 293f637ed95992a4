/* The table of commands, in the order in which help lists them. */
#include <string.h>

#include "ctl/base/ctl.h"

/* clang-format off */
extern const struct command cmd_start, cmd_status, cmd_stop, cmd_restart, cmd_reload, cmd_audit;
extern const struct command cmd_submit, cmd_list, cmd_get, cmd_logs, cmd_wait;
extern const struct command cmd_cancel, cmd_retry, cmd_delete, cmd_prune;
extern const struct command cmd_step, cmd_gate, cmd_approve, cmd_reject;
extern const struct command cmd_queue_list, cmd_queue_pause, cmd_queue_resume, cmd_queue_set;
extern const struct command cmd_schedule_set, cmd_schedule_list, cmd_schedule_get;
extern const struct command cmd_schedule_runs, cmd_schedule_pause, cmd_schedule_resume;
extern const struct command cmd_schedule_run, cmd_schedule_remove, cmd_schedule_next;
extern const struct command cmd_schedule_import;
extern const struct command cmd_why, cmd_doctor, cmd_top, cmd_stats, cmd_hosts, cmd_locks;
extern const struct command cmd_metrics, cmd_smoke;
extern const struct command cmd_help, cmd_version, cmd_complete;

const struct command *const commands[] = {
	/* The supervisor */
	&cmd_start, &cmd_status, &cmd_stop, &cmd_restart, &cmd_reload,

	/* Jobs */
	&cmd_submit, &cmd_list, &cmd_get, &cmd_logs, &cmd_wait,
	&cmd_cancel, &cmd_retry, &cmd_delete, &cmd_prune,

	/* Workflows */
	&cmd_step, &cmd_gate, &cmd_approve, &cmd_reject,

	/* Queues */
	&cmd_queue_list, &cmd_queue_pause, &cmd_queue_resume, &cmd_queue_set,

	/* Schedules */
	&cmd_schedule_set, &cmd_schedule_list, &cmd_schedule_get, &cmd_schedule_runs,
	&cmd_schedule_pause, &cmd_schedule_resume, &cmd_schedule_run, &cmd_schedule_remove,
	&cmd_schedule_next, &cmd_schedule_import,

	/* Diagnosis */
	&cmd_why, &cmd_doctor, &cmd_top, &cmd_stats, &cmd_hosts, &cmd_locks, &cmd_metrics,
	&cmd_audit, &cmd_smoke,

	/* Help */
	&cmd_help, &cmd_version, &cmd_complete,
	NULL,
};
/* clang-format on */

const struct command *
command_find(const char *name)
{
	for (const struct command *const *c = commands; *c; c++) {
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
command_is_family(const char *word)
{
	for (const struct command *const *c = commands; *c; c++) {
		if (command_in_family(*c, word))
			return true;
	}
	return false;
}

static bool
unknown_in_family(const char *family, const char *word, GError **err)
{
	g_autoptr(GPtrArray) members = g_ptr_array_new();

	for (const struct command *const *c = commands; *c; c++) {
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
command_unknown(const char *name, GError **err)
{
	g_auto(GStrv) words = g_strsplit(name, " ", 2);
	g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);

	if (words[0] && command_is_family(words[0]))
		return unknown_in_family(words[0], words[1], err);

	for (const struct command *const *c = commands; *c; c++) {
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
