#include "supervisord/jobs/need.h"

#include <string.h>

struct need
need_of_spec(const json_t *spec)
{
	const char *task = job_task(spec);

	if (task)
		return (struct need){ NEED_TASK, task, job_needs_shell(spec) };
	if (get_str(spec, "url"))
		return (struct need){ NEED_HTTP };
	return (struct need){ NEED_COMMAND, .shell_jobs = true };
}

struct need
need_of_lane(const struct lane *lane)
{
	const char *colon = strchr(lane->need, ':');

	if (colon)
		return (struct need){ NEED_TASK, colon + 1, g_str_has_prefix(lane->need, "shell") };
	if (strcmp(lane->need, "http") == 0)
		return (struct need){ NEED_HTTP };
	return (struct need){ NEED_COMMAND, .shell_jobs = true };
}

char *
need_to_text(const struct need *need)
{
	if (need->kind == NEED_TASK)
		return g_strconcat(need->shell_jobs ? "shell:" : "task:", need->task, NULL);
	return g_strdup(need->kind == NEED_HTTP ? "http" : "shell");
}

bool
lane_is_on(const struct lane *lane, const char *host)
{
	return *lane->host == '\0' || g_strcmp0(lane->host, host) == 0;
}
