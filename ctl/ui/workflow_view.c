#include "ctl/ui/workflow_view.h"

#include <inttypes.h>

#include "ctl/ui/format.h"

char *
job_progress_text(const json_t *job)
{
	const json_t *progress = json_object_get(job, "progress");
	int64_t done = get_int(progress, "done", -1), total = get_int(progress, "total", -1);
	const char *message = get_str(progress, "message");
	GString *text = g_string_new(NULL);

	if (done >= 0)
		g_string_append_printf(text, "%" PRId64, done);
	if (total >= 0)
		g_string_append_printf(text, "/%" PRId64, total);
	if (message)
		g_string_append_printf(text, "%s%s", text->len > 0 ? " " : "", message);
	return g_string_free(text, FALSE);
}

char *
job_suspension_text(const json_t *job)
{
	static const struct {
		const char *kind, *words, *until;
	} kinds[] = {
		{ "gate", "at gate ", ", times out " },
		{ "sleep", "in sleep ", ", due " },
		{ "snooze", "snoozed", ", due " },
		{ "await", "awaits ", ", times out " },
		{ "join", "joins " },
		{ "hold", "held after failing" },
	};
	const json_t *suspended = json_object_get(job, "suspended");
	const char *name = get_str(suspended, "name");
	int64_t until = get_time(suspended, "until");

	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
		if (str_is(suspended, "kind", kinds[i].kind))
			return g_strconcat(kinds[i].words, name ? name : "",
			    until ? kinds[i].until : NULL, relative_text(until).s, NULL);
	return NULL;
}

const char *
job_directory(const json_t *job)
{
	return get_str(job, get_str(job, "cwd") ? "cwd" : "lock_path");
}
