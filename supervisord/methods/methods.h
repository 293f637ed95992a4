/* The methods about jobs, queues and workers.  drover-protocol(7) describes each. */
#pragma once

#include "proto/field.h"
#include "supervisord/base/request.h"

method_fn method_submit, method_get, method_list, method_logs, method_logs_wait, method_wait;
method_fn method_cancel, method_retry, method_edit, method_delete, method_prune;
method_fn method_failures, method_count, method_dependencies, method_task_list, method_audit;
method_fn method_step, method_step_done, method_gate, method_approve, method_reject;
method_fn method_alert_list, method_alert_test;
method_fn method_progress, method_sleep, method_await, method_send, method_join, method_job_output;
method_fn method_queue_list, method_queue_pause, method_queue_resume, method_queue_set;
method_fn method_backup, method_restore;
method_fn method_worker_hello, method_worker_heartbeat, method_worker_draining, method_job_done;

/* Checks the keys of a hello, and makes a single name a list of one. */
bool worker_hello_check(json_t *args, GError **err);

extern const struct field job_output_fields[];
