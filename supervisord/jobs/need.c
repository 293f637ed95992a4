#include "supervisord/jobs/need.h"

#include <string.h>

const char *
task_of_spec(const json_t *spec)
{
	const char *task = job_task(spec), *of_schedule = get_str(spec, "file_task");

	return task && of_schedule ? of_schedule : task;
}

struct need
need_of_spec(const json_t *spec)
{
	struct need need = { NEED_COMMAND, .task = task_of_spec(spec), .shell_jobs = true };

	if (need.task)
		need = (struct need){ NEED_TASK, need.task, job_needs_shell(spec) };
	else if (get_str(spec, "url"))
		need = (struct need){ NEED_HTTP };
	need.new_supervisor = job_find_field(spec, JOB_FIELD_SINCE_0_2);
	if (get_bool(spec, "no_slot"))
		need.slot = SLOT_UNCOUNTED;
	else if (get_bool(spec, "alert") && need.kind == NEED_TASK && !need.shell_jobs)
		need.slot = SLOT_ON_FAILURE;
	need.grouped = get_str(spec, "group");
	need.new_worker = need.new_supervisor && job_needs_new_worker(spec);
	return need;
}

static bool
skip_prefix(const char **text, const char *prefix)
{
	bool found = g_str_has_prefix(*text, prefix);

	*text += found ? strlen(prefix) : 0;
	return found;
}

struct need
need_of_lane(const struct lane *lane)
{
	const char *text = lane->need;
	struct need need = { .new_worker = skip_prefix(&text, NEED_NEW_WORKER) };

	need.new_supervisor = need.new_worker || skip_prefix(&text, NEED_NEW_SUPERVISOR);
	need.grouped = skip_prefix(&text, NEED_GROUPED);
	if (skip_prefix(&text, NEED_NO_SLOT))
		need.slot = SLOT_UNCOUNTED;
	else if (g_str_has_prefix(text, NEED_ON_FAILURE))
		need.slot = SLOT_ON_FAILURE;
	need.shell_jobs = g_str_has_prefix(text, "shell");
	if (skip_prefix(&text, "shell:") || skip_prefix(&text, "task:") ||
	    skip_prefix(&text, NEED_ON_FAILURE)) {
		need.kind = NEED_TASK;
		need.task = text;
	} else {
		need.kind = need.shell_jobs ? NEED_COMMAND : NEED_HTTP;
	}
	return need;
}

static const char *
kind_text(const struct need *need)
{
	if (need->kind != NEED_TASK)
		return need->kind == NEED_HTTP ? "http" : "shell";
	if (need->slot == SLOT_ON_FAILURE)
		return NEED_ON_FAILURE;
	return need->shell_jobs ? "shell:" : "task:";
}

char *
need_to_text(const struct need *need)
{
	const char *prefix = need->new_supervisor ? NEED_NEW_SUPERVISOR : "";
	const char *grouped = need->grouped ? NEED_GROUPED : "";

	if (need->new_worker)
		prefix = NEED_NEW_WORKER;
	return g_strconcat(prefix, grouped, need->slot == SLOT_UNCOUNTED ? NEED_NO_SLOT : "",
	    kind_text(need), need->task, NULL);
}

bool
lane_is_on(const struct lane *lane, const char *host)
{
	return *lane->host == '\0' || g_strcmp0(lane->host, host) == 0;
}
