/* The method "status". */
#include <unistd.h>

#include "proto/files/dir.h"
#include "proto/settings.h"
#include "supervisord/base/progress.h"
#include "supervisord/base/state.h"
#include "supervisord/base/thread.h"
#include "supervisord/config/config.h"
#include "supervisord/diagnosis/diagnosis.h"
#include "supervisord/pool/crash_history.h"
#include "supervisord/pool/report.h"
#include "supervisord/service/report.h"

static json_t *
workers_to_json(void)
{
	g_autoptr(GArray) workers = pools_report_workers();
	json_t *list = json_array();

	for (guint i = 0; i < workers->len; i++) {
		const struct worker_report *w = &g_array_index(workers, struct worker_report, i);
		json_t *map = json_object();

		set_str(map, "pool", w->pool);
		json_object_set_new(map, "pid", w->pid ? json_integer(w->pid) : json_null());
		set_str(map, "state", worker_state_names[w->state]);
		set_int(map, "crash_count", w->crashes);
		set_int(map, "backoff_ms", w->backoff);
		set_int(map, "running_jobs", w->running_jobs);
		set_str(map, "last_error", w->last_error);
		json_array_append_new(list, map);
	}
	return list;
}

static json_t *
stuck_to_json(void)
{
	g_autoptr(GArray) stuck = progress_stuck();
	json_t *list = json_array();

	for (guint i = 0; i < stuck->len; i++)
		json_array_append_new(
		    list, value_str(g_array_index(stuck, struct stuck, i).sentence));
	return list;
}

static void
on_queue_status(json_t *of_queue, void *arg)
{
	struct request *req = arg;
	g_autofree char *pid_file = g_build_filename(supervisor.dir, PID_FILE, NULL);
	json_t *status = json_object();

	set_bool(status, "running", true);
	set_bool(status, "stopping", supervisor.phase == PHASE_STOPPING);
	set_bool(status, "storing_file", supervisor.storing_file);
	set_int(status, "supervisor_pid", getpid());
	set_str(status, "version", PACKAGE_VERSION);
	set_str(status, "host", current_config.host_name);
	set_str(status, "pid_file", pid_file);
	set_time(status, "last_start", supervisor.started_at);
	set_int(status, "crashes_24h", crash_history_count());
	set_bool(status, "max_crashes_exceeded", supervisor.gave_up);
	json_object_update_new(status, of_queue);
	json_object_set_new(status, "stuck", stuck_to_json());
	json_object_set_new(status, "workers", workers_to_json());
	json_object_set_new(status, "services", services_to_json());
	json_object_set_new(status, "settings", settings_redact(current_config.shown));
	req->answer(req, status, NULL);
}

void
method_status(struct request *req)
{
	ASSERT_LOOP_THREAD();
	queue_status(on_queue_status, req);
}
