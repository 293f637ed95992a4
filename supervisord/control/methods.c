#include "supervisord/control/methods.h"

#include <string.h>

#include "lib/base/error.h"
#include "lib/base/text.h"
#include "proto/job.h"
#include "proto/requests.h"
#include "proto/schedule.h"
#include "proto/service.h"
#include "proto/settings.h"
#include "supervisord/diagnosis/diagnosis.h"
#include "supervisord/diagnosis/metrics.h"
#include "supervisord/methods/methods.h"
#include "supervisord/methods/schedule.h"
#include "supervisord/methods/service.h"

#define NO_FIELDS FIELD_TABLES(NULL)

static struct lifecycle_methods lifecycle;

void
methods_init(const struct lifecycle_methods *given)
{
	lifecycle = *given;
}

static void
on_stop(struct request *req)
{
	lifecycle.stop(req);
}

static void
on_restart(struct request *req)
{
	lifecycle.restart(req);
}

static void
on_reload(struct request *req)
{
	lifecycle.reload(req);
}

/* The table is searched in order, so the busiest methods come first. */
static const struct method methods[] = {
	{ "job.done", method_job_done, NULL, METHOD_OWNER | METHOD_WORKER },
	{ "submit", method_submit, FIELD_TABLES(job_fields, child_fields, dry_run_fields),
	    METHOD_ATTEMPT | METHOD_CHILD },
	{ "worker.heartbeat", method_worker_heartbeat, NULL, METHOD_OWNER | METHOD_WORKER },
	{ "job.output", method_job_output, FIELD_TABLES(attempt_fields, job_output_fields),
	    METHOD_OWNER | METHOD_ATTEMPT },
	{ "worker.hello", method_worker_hello, NULL, METHOD_OWNER | METHOD_WORKER },
	{ "worker.draining", method_worker_draining, NULL, METHOD_OWNER | METHOD_WORKER },

	{ "status", method_status, NO_FIELDS, METHOD_BULKY },
	{ "stop", on_stop, FIELD_TABLES(stop_fields), METHOD_OWNER },
	{ "restart", on_restart, FIELD_TABLES(SETTINGS, restart_fields), METHOD_OWNER },
	{ "reload", on_reload, FIELD_TABLES(dry_run_fields), METHOD_OWNER },
	{ "backup", method_backup, FIELD_TABLES(backup_fields), METHOD_OWNER | METHOD_BULKY },
	{ "restore", method_restore, FIELD_TABLES(restore_fields), METHOD_OWNER },

	{ "get", method_get, FIELD_TABLES(id_fields), METHOD_BULKY },
	{ "list", method_list, FIELD_TABLES(filter_fields, list_fields), METHOD_BULKY },
	{ "failures", method_failures, FIELD_TABLES(filter_fields), METHOD_BULKY },
	{ "logs", method_logs, FIELD_TABLES(id_fields, logs_fields), METHOD_BULKY },
	{ "logs.wait", method_logs_wait, FIELD_TABLES(id_fields, logs_fields, logs_wait_fields),
	    METHOD_WAITS },
	{ "wait", method_wait, FIELD_TABLES(ids_fields, filter_fields, wait_fields), METHOD_WAITS },
	{ "cancel", method_cancel,
	    FIELD_TABLES(ids_fields, filter_fields, cancel_fields, dry_run_fields) },
	{ "retry", method_retry,
	    FIELD_TABLES(ids_fields, filter_fields, retry_fields, dry_run_fields) },
	{ "edit", method_edit,
	    FIELD_TABLES(ids_fields, filter_fields, edit_fields, dry_run_fields) },
	{ "delete", method_delete, FIELD_TABLES(ids_fields) },
	{ "prune", method_prune, FIELD_TABLES(prune_fields, dry_run_fields) },

	{ "step", method_step, FIELD_TABLES(attempt_fields, step_name_fields),
	    METHOD_BULKY | METHOD_ATTEMPT },
	{ "step.done", method_step_done,
	    FIELD_TABLES(attempt_fields, step_name_fields, step_done_fields), METHOD_ATTEMPT },
	{ "gate", method_gate,
	    FIELD_TABLES(attempt_fields, step_name_fields, gate_fields, timeout_fields),
	    METHOD_ATTEMPT },
	{ "progress", method_progress, FIELD_TABLES(attempt_fields, progress_fields),
	    METHOD_ATTEMPT },
	{ "sleep", method_sleep, FIELD_TABLES(attempt_fields, step_name_fields, sleep_fields),
	    METHOD_ATTEMPT },
	{ "await", method_await, FIELD_TABLES(attempt_fields, step_name_fields, timeout_fields),
	    METHOD_BULKY | METHOD_ATTEMPT },
	{ "join", method_join, FIELD_TABLES(attempt_fields, step_name_fields, join_fields),
	    METHOD_BULKY | METHOD_ATTEMPT },
	{ "send", method_send, FIELD_TABLES(id_fields, step_name_fields, send_fields) },
	{ "approve", method_approve, FIELD_TABLES(id_fields, gate_answer_fields) },
	{ "reject", method_reject, FIELD_TABLES(id_fields, gate_answer_fields) },

	{ "queue.list", method_queue_list, NO_FIELDS, METHOD_BULKY },
	{ "queue.pause", method_queue_pause, FIELD_TABLES(queue_fields, queue_pause_fields) },
	{ "queue.resume", method_queue_resume, FIELD_TABLES(queue_fields) },
	{ "queue.set", method_queue_set, FIELD_TABLES(queue_fields, queue_limit_fields) },

	{ "schedule.set", method_schedule_set,
	    FIELD_TABLES(
		schedule_time_fields, schedule_policy_fields, job_fields, dry_run_fields) },
	{ "schedule.list", method_schedule_list, FIELD_TABLES(schedule_list_fields), METHOD_BULKY },
	{ "schedule.get", method_schedule_get, FIELD_TABLES(schedule_name_fields), METHOD_BULKY },
	{ "schedule.runs", method_schedule_runs,
	    FIELD_TABLES(schedule_name_fields, schedule_runs_fields), METHOD_BULKY },
	{ "schedule.pause", method_schedule_pause, FIELD_TABLES(schedule_name_fields),
	    METHOD_BULKY },
	{ "schedule.resume", method_schedule_resume, FIELD_TABLES(schedule_name_fields),
	    METHOD_BULKY },
	{ "schedule.run", method_schedule_run, FIELD_TABLES(schedule_name_fields) },
	{ "schedule.remove", method_schedule_remove, FIELD_TABLES(schedule_name_fields) },
	{ "schedule.next", method_schedule_next,
	    FIELD_TABLES(schedule_time_fields, schedule_next_fields), METHOD_BULKY },
	{ "schedule.import", method_schedule_import,
	    FIELD_TABLES(schedule_import_fields, dry_run_fields), METHOD_BULKY },

	{ "service.list", method_service_list, NO_FIELDS, METHOD_BULKY },
	{ "service.start", method_service_start, FIELD_TABLES(service_names_fields), METHOD_WAITS },
	{ "service.stop", method_service_stop, FIELD_TABLES(service_names_fields), METHOD_WAITS },
	{ "service.restart", method_service_restart, FIELD_TABLES(service_names_fields),
	    METHOD_WAITS },
	{ "service.wait", method_service_wait, FIELD_TABLES(service_names_fields), METHOD_WAITS },
	{ "service.logs", method_service_logs, FIELD_TABLES(service_logs_fields), METHOD_BULKY },
	{ "service.signal", method_service_signal, FIELD_TABLES(service_signal_fields) },

	{ "why", method_why, FIELD_TABLES(why_fields), METHOD_BULKY },
	{ "hosts", method_hosts, NO_FIELDS, METHOD_BULKY },
	{ "locks", method_locks, NO_FIELDS, METHOD_BULKY },
	{ "stats", method_stats, NO_FIELDS, METHOD_BULKY },
	{ "doctor", method_doctor, FIELD_TABLES(doctor_fields), METHOD_BULKY },
	{ "alert.list", method_alert_list, NO_FIELDS },
	{ "alert.test", method_alert_test, FIELD_TABLES(alert_name_fields),
	    METHOD_OWNER | METHOD_WAITS },
	{ "metrics", method_metrics, NO_FIELDS, METHOD_BULKY },
};

static void
explain_unknown(const char *name, GError **err)
{
	const char *names[G_N_ELEMENTS(methods) + 1] = { 0 };

	for (size_t i = 0; i < G_N_ELEMENTS(methods); i++)
		names[i] = methods[i].name;

	const char *nearest = strlen(name) <= NAME_MAX_BYTES ? text_nearest(name, names) : NULL;

	if (nearest)
		fail(err, ERR_UNKNOWN_METHOD, "there is no method \"%s\"; did you mean \"%s\"?",
		    name, nearest);
	else
		fail(err, ERR_UNKNOWN_METHOD,
		    "there is no method \"%.80s\"; see drover-protocol(7)", name);
}

const struct method *
method_for_request(const char *name, const struct peer *peer, json_t *args, GError **err)
{
	for (const struct method *m = methods; m < methods + G_N_ELEMENTS(methods); m++) {
		if (strcmp(m->name, name) != 0)
			continue;
		if (!access_check(name, m->flags, peer, args, err))
			return NULL;
		return !m->fields || fields_check(m->fields, args, err) ? m : NULL;
	}
	explain_unknown(name, err);
	return NULL;
}
