#include "supervisord/control/methods.h"

#include <string.h>

#include "lib/base/error.h"
#include "lib/base/text.h"
#include "proto/job.h"
#include "proto/requests.h"
#include "proto/schedule.h"
#include "proto/service.h"
#include "proto/settings.h"
#include "supervisord/config/config.h"
#include "supervisord/control/openapi.h"
#include "supervisord/diagnosis/diagnosis.h"
#include "supervisord/diagnosis/metrics.h"
#include "supervisord/methods/methods.h"
#include "supervisord/methods/schedule.h"
#include "supervisord/methods/service.h"
#include "supervisord/remote/methods.h"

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

static void
on_web(struct request *req)
{
	lifecycle.web(req);
}

static method_fn method_openapi;

/* The table is searched in order, so the busiest methods come first. */
static const struct method methods[] = {
	{ "job.done", method_job_done, NULL, METHOD_OWNER | METHOD_WORKER,
	    .remote = { FOR_WORK, ABOUT_RESULT } },
	{ "submit", method_submit, FIELD_TABLES(job_fields, child_fields, dry_run_fields),
	    METHOD_ATTEMPT | METHOD_CHILD,
	    .remote = { FOR_SUBMIT | FOR_WORK | FOR_OPERATE, ABOUT_NEW_JOB } },
	{ "worker.heartbeat", method_worker_heartbeat, NULL, METHOD_OWNER | METHOD_WORKER,
	    .remote = { FOR_WORK, ABOUT_NOTHING } },
	{ "job.output", method_job_output, FIELD_TABLES(attempt_fields, job_output_fields),
	    METHOD_OWNER | METHOD_ATTEMPT, .remote = { FOR_WORK, ABOUT_ATTEMPT } },
	{ "worker.hello", method_worker_hello, NULL, METHOD_OWNER | METHOD_WORKER,
	    .remote = { FOR_WORK, ABOUT_HELLO } },
	{ "worker.draining", method_worker_draining, NULL, METHOD_OWNER | METHOD_WORKER,
	    .remote = { FOR_WORK, ABOUT_NOTHING } },

	{ "status", method_status, NO_FIELDS, METHOD_BULKY,
	    .remote = { FOR_READERS, ABOUT_EVERYTHING } },
	{ "stop", on_stop, FIELD_TABLES(stop_fields), METHOD_OWNER },
	{ "restart", on_restart, FIELD_TABLES(SETTINGS, restart_fields), METHOD_OWNER },
	{ "reload", on_reload, FIELD_TABLES(dry_run_fields), METHOD_OWNER },
	{ "backup", method_backup, FIELD_TABLES(backup_fields), METHOD_OWNER | METHOD_BULKY },
	{ "restore", method_restore, FIELD_TABLES(restore_fields), METHOD_OWNER },

	{ "get", method_get, FIELD_TABLES(id_fields), METHOD_BULKY,
	    .remote = { FOR_READERS | FOR_SUBMIT, ABOUT_JOBS } },
	{ "list", method_list, FIELD_TABLES(filter_fields, list_fields), METHOD_BULKY,
	    .remote = { FOR_READERS, ABOUT_JOBS } },
	{ "failures", method_failures, FIELD_TABLES(filter_fields), METHOD_BULKY,
	    .remote = { FOR_READERS, ABOUT_JOBS } },
	{ "count", method_count, FIELD_TABLES(filter_fields), METHOD_BULKY,
	    .remote = { FOR_READERS, ABOUT_JOBS } },
	{ "dependencies", method_dependencies, FIELD_TABLES(id_fields), METHOD_BULKY,
	    .remote = { FOR_READERS, ABOUT_EVERYTHING } },
	{ "task.list", method_task_list, NO_FIELDS, METHOD_BULKY,
	    .remote = { FOR_READERS, ABOUT_EVERYTHING } },
	{ "logs", method_logs, FIELD_TABLES(id_fields, logs_fields, logs_tail_fields), METHOD_BULKY,
	    .remote = { FOR_READERS | FOR_SUBMIT, ABOUT_JOBS } },
	{ "logs.wait", method_logs_wait, FIELD_TABLES(id_fields, logs_fields, logs_wait_fields),
	    METHOD_WAITS | METHOD_AWAITS_JOBS, .remote = { FOR_READERS | FOR_SUBMIT, ABOUT_JOBS } },
	{ "wait", method_wait, FIELD_TABLES(ids_fields, filter_fields, wait_fields),
	    METHOD_WAITS | METHOD_AWAITS_JOBS, .remote = { FOR_READERS | FOR_SUBMIT, ABOUT_JOBS } },
	{ "cancel", method_cancel,
	    FIELD_TABLES(ids_fields, filter_fields, cancel_fields, dry_run_fields),
	    .remote = { FOR_SUBMIT | FOR_OPERATE, ABOUT_JOBS } },
	{ "retry", method_retry,
	    FIELD_TABLES(ids_fields, filter_fields, retry_fields, dry_run_fields),
	    .remote = { FOR_OPERATE, ABOUT_JOBS } },
	{ "edit", method_edit, FIELD_TABLES(ids_fields, filter_fields, edit_fields, dry_run_fields),
	    .remote = { FOR_OPERATE, ABOUT_JOBS } },
	{ "delete", method_delete, FIELD_TABLES(ids_fields),
	    .remote = { FOR_OPERATE, ABOUT_JOBS } },
	{ "prune", method_prune, FIELD_TABLES(prune_fields, dry_run_fields),
	    .remote = { FOR_OPERATE, ABOUT_EVERYTHING } },

	{ "step", method_step, FIELD_TABLES(attempt_fields, step_name_fields),
	    METHOD_BULKY | METHOD_ATTEMPT, .remote = { FOR_WORK | FOR_OPERATE, ABOUT_ATTEMPT } },
	{ "step.done", method_step_done,
	    FIELD_TABLES(attempt_fields, step_name_fields, step_done_fields), METHOD_ATTEMPT,
	    .remote = { FOR_WORK | FOR_OPERATE, ABOUT_ATTEMPT } },
	{ "gate", method_gate,
	    FIELD_TABLES(attempt_fields, step_name_fields, gate_fields, timeout_fields),
	    METHOD_ATTEMPT, .remote = { FOR_WORK | FOR_OPERATE, ABOUT_ATTEMPT } },
	{ "progress", method_progress, FIELD_TABLES(attempt_fields, progress_fields),
	    METHOD_ATTEMPT, .remote = { FOR_WORK | FOR_OPERATE, ABOUT_ATTEMPT } },
	{ "sleep", method_sleep, FIELD_TABLES(attempt_fields, step_name_fields, sleep_fields),
	    METHOD_ATTEMPT, .remote = { FOR_WORK | FOR_OPERATE, ABOUT_ATTEMPT } },
	{ "await", method_await, FIELD_TABLES(attempt_fields, step_name_fields, timeout_fields),
	    METHOD_BULKY | METHOD_ATTEMPT, .remote = { FOR_WORK | FOR_OPERATE, ABOUT_ATTEMPT } },
	{ "join", method_join, FIELD_TABLES(attempt_fields, step_name_fields, join_fields),
	    METHOD_BULKY | METHOD_ATTEMPT, .remote = { FOR_WORK | FOR_OPERATE, ABOUT_ATTEMPT } },
	{ "send", method_send, FIELD_TABLES(id_fields, step_name_fields, send_fields),
	    .remote = { FOR_SUBMIT | FOR_OPERATE, ABOUT_JOBS } },
	{ "approve", method_approve, FIELD_TABLES(id_fields, gate_answer_fields),
	    .remote = { FOR_OPERATE, ABOUT_JOBS } },
	{ "reject", method_reject, FIELD_TABLES(id_fields, gate_answer_fields),
	    .remote = { FOR_OPERATE, ABOUT_JOBS } },

	{ "queue.list", method_queue_list, NO_FIELDS, METHOD_BULKY,
	    .remote = { FOR_READERS, ABOUT_EVERYTHING } },
	{ "queue.pause", method_queue_pause, FIELD_TABLES(queue_fields, queue_pause_fields),
	    .remote = { FOR_OPERATE, ABOUT_QUEUE } },
	{ "queue.resume", method_queue_resume, FIELD_TABLES(queue_fields),
	    .remote = { FOR_OPERATE, ABOUT_QUEUE } },
	{ "queue.set", method_queue_set, FIELD_TABLES(queue_fields, queue_limit_fields),
	    .remote = { FOR_OPERATE, ABOUT_QUEUE } },

	{ "schedule.set", method_schedule_set,
	    FIELD_TABLES(schedule_time_fields, schedule_policy_fields, job_fields, dry_run_fields),
	    .remote = { FOR_OPERATE, ABOUT_SCHEDULE } },
	{ "schedule.list", method_schedule_list, FIELD_TABLES(schedule_list_fields), METHOD_BULKY,
	    .remote = { FOR_READERS, ABOUT_EVERYTHING } },
	{ "schedule.get", method_schedule_get, FIELD_TABLES(schedule_name_fields), METHOD_BULKY,
	    .remote = { FOR_READERS, ABOUT_SCHEDULE } },
	{ "schedule.runs", method_schedule_runs,
	    FIELD_TABLES(schedule_name_fields, schedule_runs_fields), METHOD_BULKY,
	    .remote = { FOR_READERS, ABOUT_SCHEDULE } },
	{ "schedule.pause", method_schedule_pause, FIELD_TABLES(schedule_name_fields), METHOD_BULKY,
	    .remote = { FOR_OPERATE, ABOUT_SCHEDULE } },
	{ "schedule.resume", method_schedule_resume, FIELD_TABLES(schedule_name_fields),
	    METHOD_BULKY, .remote = { FOR_OPERATE, ABOUT_SCHEDULE } },
	{ "schedule.run", method_schedule_run, FIELD_TABLES(schedule_name_fields),
	    .remote = { FOR_OPERATE, ABOUT_SCHEDULE } },
	{ "schedule.remove", method_schedule_remove, FIELD_TABLES(schedule_name_fields),
	    .remote = { FOR_OPERATE, ABOUT_SCHEDULE } },
	{ "schedule.next", method_schedule_next,
	    FIELD_TABLES(schedule_time_fields, schedule_next_fields), METHOD_BULKY,
	    .remote = { FOR_READERS, ABOUT_NOTHING } },
	{ "schedule.import", method_schedule_import,
	    FIELD_TABLES(schedule_import_fields, dry_run_fields), METHOD_BULKY,
	    .remote = { FOR_OPERATE, ABOUT_COMMANDS } },

	{ "service.list", method_service_list, NO_FIELDS, METHOD_BULKY,
	    .remote = { FOR_READERS, ABOUT_EVERYTHING } },
	{ "service.start", method_service_start, FIELD_TABLES(service_names_fields), METHOD_WAITS,
	    .remote = { FOR_OPERATE, ABOUT_EVERYTHING } },
	{ "service.stop", method_service_stop, FIELD_TABLES(service_names_fields), METHOD_WAITS,
	    .remote = { FOR_OPERATE, ABOUT_EVERYTHING } },
	{ "service.restart", method_service_restart, FIELD_TABLES(service_names_fields),
	    METHOD_WAITS, .remote = { FOR_OPERATE, ABOUT_EVERYTHING } },
	{ "service.wait", method_service_wait, FIELD_TABLES(service_names_fields), METHOD_WAITS,
	    .remote = { FOR_READERS, ABOUT_EVERYTHING } },
	{ "service.logs", method_service_logs, FIELD_TABLES(service_logs_fields), METHOD_BULKY,
	    .remote = { FOR_READERS, ABOUT_EVERYTHING } },
	{ "service.signal", method_service_signal, FIELD_TABLES(service_signal_fields),
	    .remote = { FOR_OPERATE, ABOUT_EVERYTHING } },

	{ "why", method_why, FIELD_TABLES(why_fields), METHOD_BULKY,
	    .remote = { FOR_READERS, ABOUT_JOB_OR_ALL } },
	{ "hosts", method_hosts, NO_FIELDS, METHOD_BULKY,
	    .remote = { FOR_READERS, ABOUT_EVERYTHING } },
	{ "locks", method_locks, NO_FIELDS, METHOD_BULKY,
	    .remote = { FOR_READERS, ABOUT_EVERYTHING } },
	{ "stats", method_stats, NO_FIELDS, METHOD_BULKY,
	    .remote = { FOR_READERS, ABOUT_EVERYTHING } },
	{ "history", method_history, FIELD_TABLES(history_fields), METHOD_BULKY,
	    .remote = { FOR_READERS, ABOUT_EVERYTHING } },
	{ "audit", method_audit, FIELD_TABLES(audit_page_fields), METHOD_BULKY,
	    .remote = { FOR_READERS, ABOUT_EVERYTHING } },
	{ "doctor", method_doctor, FIELD_TABLES(doctor_fields), METHOD_BULKY,
	    .remote = { FOR_READERS, ABOUT_EVERYTHING } },
	{ "alert.list", method_alert_list, NO_FIELDS, .remote = { FOR_READERS, ABOUT_EVERYTHING } },
	{ "alert.test", method_alert_test, FIELD_TABLES(alert_name_fields),
	    METHOD_OWNER | METHOD_WAITS },
	{ "metrics", method_metrics, NO_FIELDS, METHOD_BULKY,
	    .remote = { FOR_READERS, ABOUT_EVERYTHING } },

	{ "auth", method_auth, FIELD_TABLES(auth_fields), METHOD_FIRST },
	{ "hook", method_hook, FIELD_TABLES(hook_fields),
	    .remote = { FOR_SIGNED | FOR_SUBMIT | FOR_OPERATE, ABOUT_NEW_JOB } },
	{ "openapi", method_openapi, NO_FIELDS, METHOD_BULKY,
	    .remote = { FOR_ANY_ROLE, ABOUT_NOTHING } },
	{ "web", on_web, FIELD_TABLES(web_fields) },
	{ "session.open", method_session_open, FIELD_TABLES(session_fields),
	    .remote = { FOR_SIGNED | FOR_READERS, ABOUT_NOTHING } },
	{ "token.create", method_token_create, FIELD_TABLES(token_name_fields, token_create_fields),
	    METHOD_OWNER },
	{ "token.list", method_token_list, NO_FIELDS, METHOD_OWNER | METHOD_BULKY },
	{ "token.revoke", method_token_revoke, FIELD_TABLES(token_name_fields), METHOD_OWNER },
};

static void
method_openapi(struct request *req)
{
	const char *url = get_str(current_config.shown, "public_url");

	req->answer(req, openapi_document(methods, G_N_ELEMENTS(methods), url), NULL);
}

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
		if (peer->address ? !rights_check_role(name, m->remote, peer, err) :
				    !access_check(name, m->flags, peer, args, err))
			return NULL;
		return !m->fields || fields_check(m->fields, args, err) ? m : NULL;
	}
	explain_unknown(name, err);
	return NULL;
}
