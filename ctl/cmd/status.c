/* The status command.  If no supervisor answers, it reports what the directory's files show. */
#include <unistd.h>

#include "ctl/common/ctl.h"
#include "ctl/common/supervisor.h"
#include "ctl/ui/cells.h"
#include "ctl/ui/service_view.h"
#include "proto/files/audit_history.h"
#include "proto/files/dir.h"

/* Builds a status from the pid file and the audit log. */
static json_t *
status_from_files(const struct ctl *ctl)
{
	g_autofree char *pid_file = g_build_filename(ctl->dir, PID_FILE, NULL);
	struct audit_history history = audit_history_read(ctl->dir);
	pid_t holder = supervisor_pid(ctl);
	json_t *status = json_pack("{sb so}", "running", holder != 0, "supervisor_pid",
	    holder > 0 ? json_integer(holder) : json_null());

	set_str(status, "pid_file", pid_file);
	set_bool(status, "stale_pid_file", !holder && access(pid_file, F_OK) == 0);
	set_time(status, "last_start", history.last_start);
	set_int(status, "crashes_24h", history.crashes->len);
	set_bool(status, "max_crashes_exceeded", history.gave_up);
	json_object_update_new(status,
	    json_pack("{s{ss? sb} s{} s[] s[]}", "store", "kind", history.store, "ok", false,
		"jobs", "workers", "services"));
	g_array_unref(history.crashes);
	return status;
}

static void
show_workers(const json_t *workers)
{
	static const struct column columns[] = {
		{ "POOL", COLUMN_SHRINKS },
		WORKER_COLUMNS,
		{ "LAST ERROR", COLUMN_SHRINKS | COLUMN_OPTIONAL },
		{ 0 },
	};
	g_autoptr(table_t) table = table_new(columns);
	json_t *w;
	size_t i;

	json_array_foreach (workers, i, w) {
		worker_add_cells(table, w);
		table_text(table, get_str(w, "last_error"));
	}
	putchar('\n');
	table_print_or(table, "no worker is connected");
}

static void
show_history(const struct ctl *ctl, const json_t *status)
{
	int64_t start = get_time(status, "last_start");

	print_field("directory", PLAIN, ctl->dir);
	if (start)
		print_fieldf("started", "%s (%s)", local_text(start).s, relative_text(start).s);
	print_fieldf("crashes", "%d in 24 hours%s", (int)get_int(status, "crashes_24h", 0),
	    get_bool(status, "max_crashes_exceeded") ? "; it gave up at max-crashes" : "");
}

static void
show_running(struct ctl *ctl, const json_t *status)
{
	const json_t *store = json_object_get(status, "store");
	const json_t *stuck = json_object_get(status, "stuck");
	bool stopping = get_bool(status, "stopping"), ok = get_bool(store, "ok");
	g_autofree char *jobs = counts_text(json_object_get(status, "jobs"));
	g_autofree char *state =
	    g_strdup_printf("%s, pid %d, version %s", stopping ? "stopping" : "running",
		(int)get_int(status, "supervisor_pid", 0), get_str(status, "version"));
	g_autofree char *health = g_strconcat(get_str(store, "kind"),
	    ok ? ", ok" : ", away: ", ok ? NULL : get_str(store, "error"), NULL);

	print_field("supervisor", stopping ? YELLOW : GREEN, state);
	show_history(ctl, status);
	print_field("store", ok ? PLAIN : RED, health);
	for (size_t i = 0; i < json_array_size(stuck); i++)
		print_field("stuck", RED, json_string_value(json_array_get(stuck, i)));
	print_field("jobs", PLAIN, *jobs || !ok ? jobs : "none");
	show_workers(json_object_get(status, "workers"));
	if (json_array_size(json_object_get(status, "services")) > 0) {
		putchar('\n');
		services_print(json_object_get(status, "services"));
	}
}

static void
show_unreachable(struct ctl *ctl, const json_t *status)
{
	print_field("supervisor", RED,
	    get_bool(status, "running")		   ? "running, but its socket does not answer" :
		get_bool(status, "stale_pid_file") ? "not running; it died without a clean stop" :
						     "not running");
	show_history(ctl, status);
}

static bool
run_status(struct ctl *ctl, GError **err)
{
	g_autoptr(GError) why = NULL;
	json_t *status = supervisor_status(ctl, &why);

	if (status)
		return show_result(ctl, status, show_running);
	if (!g_error_matches(why, DROVER_ERROR, ERR_NOT_RUNNING)) {
		g_propagate_error(err, g_steal_pointer(&why));
		return false;
	}
	status = status_from_files(ctl);
	if (get_bool(status, "running")) {
		print_note("if %s/" SOCKET_FILE " was removed, a stop and a start bring it back",
		    ctl->dir);
	} else {
		ctl->status = error_exit_status(why);
		if (!ctl->json)
			print_note("%s", why->message);
	}
	return show_result(ctl, status, show_unreachable);
}

const struct command cmd_status = {
	.name = "status",
	.group = GROUP_SUPERVISOR,
	.summary = "show the supervisor, its store and its workers",
	.details = "If it is not running, shows what its files tell, and exits with status 3.",
	.example = "droverctl status",
	.run = run_status,
};
