#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "proto/doctor.h"
#include "proto/files/dir.h"
#include "proto/settings.h"
#include "supervisord/audit/audit.h"
#include "supervisord/base/state.h"
#include "supervisord/base/thread.h"
#include "supervisord/config/config.h"
#include "supervisord/cron/cron.h"
#include "supervisord/diagnosis/status.h"
#include "supervisord/dispatch/queue.h"
#include "supervisord/pool/crash_history.h"
#include "supervisord/pool/report.h"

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

static void
on_queue_status(json_t *of_queue, void *arg)
{
	struct request *req = arg;
	g_autofree char *pid_file = g_build_filename(supervisor.dir, PID_FILE, NULL);
	json_t *status = json_object();

	set_bool(status, "running", true);
	set_bool(status, "stopping", supervisor.phase == PHASE_STOPPING);
	set_int(status, "supervisor_pid", getpid());
	set_str(status, "version", PACKAGE_VERSION);
	set_str(status, "host", current_config.host_name);
	set_str(status, "pid_file", pid_file);
	set_time(status, "last_start", supervisor.started_at);
	set_int(status, "crashes_24h", crash_history_count());
	set_bool(status, "max_crashes_exceeded", supervisor.gave_up);
	json_object_update_new(status, of_queue);
	json_object_set_new(status, "workers", workers_to_json());
	json_object_set_new(status, "settings", settings_redact(current_config.shown));
	req->answer(req, status, NULL);
}

void
control_status(struct request *req)
{
	ASSERT_LOOP_THREAD();
	queue_status(on_queue_status, req);
}

static json_t *
check_supervisor(void)
{
	g_autoptr(GArray) workers = pools_report_workers();
	g_autoptr(GString) text = g_string_new(NULL);
	g_autofree char *path = g_build_filename(supervisor.dir, LOG_FILE, NULL);
	g_autofree char *log = text_shell_word(path);
	bool warn = supervisor.phase == PHASE_STOPPING;

	g_string_printf(text, "pid %d, up for %s%s", getpid(),
	    duration_text(MAX(wall_now() - supervisor.started_at, 0) / SECOND * SECOND).s,
	    warn ? ", and stopping" : "");
	for (guint i = 0; i < workers->len; i++) {
		const struct worker_report *w = &g_array_index(workers, struct worker_report, i);

		if (w->crashes < 2)
			continue;
		warn = true;
		g_string_append_printf(text,
		    "\na worker of pool %s has crashed %d times in a row (%s)", w->pool, w->crashes,
		    w->last_error);
		if (supervisor.detached)
			g_string_append_printf(text, "; see why: tail %s", log);
	}
	return check_new("supervisor", warn ? "warn" : "ok", text->str);
}

static json_t *
check_audit(void)
{
	const char *error = audit_error();
	g_autofree char *dir = text_shell_word(supervisor.dir);
	g_autofree char *text = NULL;

	if (audit_lost() == 0)
		return check_new("audit", "ok", "no line has been lost");
	if (error)
		text = g_strdup_printf("%s; %" PRId64 " lines lost so far; check space and rights: "
				       "df -h %s; ls -ld %s/audit",
		    error, audit_lost(), dir, dir);
	else
		text = g_strdup_printf("%" PRId64 " lines were lost, and writing works again; see "
				       "when: droverctl --dir %s audit --event audit_gap",
		    audit_lost(), dir);
	return check_new("audit", error ? "fail" : "warn", text);
}

/* Each part adds its checks in turn, answering a request that stands in for the client's. */
static method_fn *const check_sources[] = { queue_doctor, cron_doctor, NULL };

struct doctor_run {
	struct request request;
	struct request *client;
	method_fn *const *next;
	json_t *checks;
};

static void
collect_checks(struct request *req, json_t *found, const GError *error)
{
	struct doctor_run *e = (struct doctor_run *)req;
	bool ok = true;

	json_array_extend(e->checks, json_object_get(found, "checks"));
	json_decref(found);
	if (*e->next && supervisor.phase != PHASE_CLOSED) {
		(*e->next++)(req);
		return;
	}
	json_array_append_new(e->checks, check_audit());
	for (size_t i = 0; i < json_array_size(e->checks); i++)
		ok &= !str_is(json_array_get(e->checks, i), "status", "fail");
	e->client->answer(e->client, json_pack("{sb so}", "ok", ok, "checks", e->checks), NULL);
	g_free(e);
}

void
control_doctor(struct request *req)
{
	ASSERT_LOOP_THREAD();

	struct doctor_run *e = g_new(struct doctor_run, 1);

	*e = (struct doctor_run){ { req->args, req->peer, collect_checks }, req, check_sources,
		json_pack("[o]", check_supervisor()) };
	collect_checks(&e->request, NULL, NULL);
}
