#include <inttypes.h>
#include <string.h>

#include "ctl/ui/cells.h"

char *
queue_limits_text(const json_t *queue)
{
	GString *out = g_string_new(get_bool(queue, "paused") ? "paused" : NULL);
	int64_t max_running = get_int(queue, "max_running", 0);

	if (get_str(queue, "paused_until"))
		g_string_append_printf(
		    out, " until %s", local_text(get_time(queue, "paused_until")).s);
	if (max_running > 0)
		g_string_append_printf(out, "%smax %" PRId64, out->len ? ", " : "", max_running);
	if (get_str(queue, "rate"))
		g_string_append_printf(out, "%s%s", out->len ? ", " : "", get_str(queue, "rate"));
	if (get_int(queue, "group_max_running", 0) > 0)
		g_string_append_printf(out, "%smax %" PRId64 " a group", out->len ? ", " : "",
		    get_int(queue, "group_max_running", 0));
	if (get_str(queue, "group_rate"))
		g_string_append_printf(
		    out, "%s%s a group", out->len ? ", " : "", get_str(queue, "group_rate"));
	return g_string_free(out, FALSE);
}

void
queue_add_counts(table_t *table, const json_t *queue)
{
	const json_t *jobs = json_object_get(queue, "jobs");
	g_autofree char *limits = queue_limits_text(queue);

	table_text(table, get_str(queue, "queue"));
	table_int(table, get_int(jobs, "running", 0));
	table_int(table, get_int(jobs, "waiting", 0));
	table_int(table,
	    get_int(jobs, "delayed", 0) + get_int(jobs, "blocked", 0) + get_int(jobs, "paused", 0));
	table_int(table, get_int(jobs, "completed", 0));
	table_error_count(table, get_int(jobs, "dead", 0));
	table_coloured(table, get_bool(queue, "paused") ? YELLOW : PLAIN, limits);
}

void
worker_add_cells(table_t *table, const json_t *worker)
{
	const char *pool = get_str(worker, "pool");
	int64_t pid = get_int(worker, "pid", 0), backoff = get_int(worker, "backoff_ms", 0);

	table_text(table, pool ? pool : "(external)");
	if (pid)
		table_int(table, pid);
	else
		table_text(table, NULL);
	table_state(table, get_str(worker, "state"));
	table_int(table, get_int(worker, "running_jobs", 0));
	table_error_count(table, get_int(worker, "crash_count", 0));
	table_text(table, backoff ? duration_text(backoff).s : NULL);
}

void
attempt_add_exit(table_t *table, const json_t *attempt)
{
	int signal = (int)get_int(attempt, "signal", 0);

	if (signal > 0 && sigabbrev_np(signal))
		table_printf(table, "SIG%s", sigabbrev_np(signal));
	else if (signal > 0)
		table_printf(table, "signal %d", signal);
	else if (get_int(attempt, "http_status", 0) > 0)
		table_printf(table, "HTTP %" PRId64, get_int(attempt, "http_status", 0));
	else if (get_int(attempt, "exit_code", -1) >= 0)
		table_int(table, get_int(attempt, "exit_code", 0));
	else
		table_text(table, NULL);
}
