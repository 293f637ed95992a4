#include "ctl/commands.h"

/* clang-format off */
extern const struct command cmd_start, cmd_status, cmd_stop, cmd_restart, cmd_reload, cmd_audit;
extern const struct command cmd_backup, cmd_restore;
extern const struct command cmd_token_create, cmd_token_list, cmd_token_revoke, cmd_web;
extern const struct command cmd_service_list, cmd_service_start, cmd_service_stop;
extern const struct command cmd_service_restart, cmd_service_signal, cmd_service_logs;
extern const struct command cmd_service_import;
extern const struct command cmd_submit, cmd_list, cmd_get, cmd_logs, cmd_failures, cmd_wait;
extern const struct command cmd_cancel, cmd_retry, cmd_edit, cmd_delete, cmd_prune;
extern const struct command cmd_step, cmd_gate, cmd_approve, cmd_reject;
extern const struct command cmd_progress, cmd_sleep, cmd_await, cmd_send, cmd_join;
extern const struct command cmd_queue_list, cmd_queue_pause, cmd_queue_resume, cmd_queue_set;
extern const struct command cmd_schedule_set, cmd_schedule_list, cmd_schedule_get;
extern const struct command cmd_schedule_runs, cmd_schedule_pause, cmd_schedule_resume;
extern const struct command cmd_schedule_run, cmd_schedule_remove, cmd_schedule_next;
extern const struct command cmd_schedule_import;
extern const struct command cmd_why, cmd_doctor, cmd_top, cmd_stats, cmd_hosts, cmd_locks;
extern const struct command cmd_metrics, cmd_smoke, cmd_alert_list, cmd_alert_test;
extern const struct command cmd_help, cmd_version, cmd_complete;

const struct command *const all_commands[] = {
	/* The supervisor */
	&cmd_start, &cmd_status, &cmd_stop, &cmd_restart, &cmd_reload,
	&cmd_backup, &cmd_restore, &cmd_token_create, &cmd_token_list, &cmd_token_revoke, &cmd_web,

	/* Services */
	&cmd_service_list, &cmd_service_start, &cmd_service_stop, &cmd_service_restart,
	&cmd_service_signal, &cmd_service_logs, &cmd_service_import,

	/* Jobs */
	&cmd_submit, &cmd_list, &cmd_get, &cmd_logs, &cmd_failures, &cmd_wait,
	&cmd_cancel, &cmd_retry, &cmd_edit, &cmd_delete, &cmd_prune,

	/* Workflows */
	&cmd_step, &cmd_gate, &cmd_approve, &cmd_reject,
	&cmd_progress, &cmd_sleep, &cmd_await, &cmd_send, &cmd_join,

	/* Queues */
	&cmd_queue_list, &cmd_queue_pause, &cmd_queue_resume, &cmd_queue_set,

	/* Schedules */
	&cmd_schedule_set, &cmd_schedule_list, &cmd_schedule_get, &cmd_schedule_runs,
	&cmd_schedule_pause, &cmd_schedule_resume, &cmd_schedule_run, &cmd_schedule_remove,
	&cmd_schedule_next, &cmd_schedule_import,

	/* Diagnosis */
	&cmd_why, &cmd_doctor, &cmd_top, &cmd_stats, &cmd_hosts, &cmd_locks, &cmd_metrics,
	&cmd_audit, &cmd_smoke, &cmd_alert_list, &cmd_alert_test,

	/* Help */
	&cmd_help, &cmd_version, &cmd_complete,
	NULL,
};
/* clang-format on */
