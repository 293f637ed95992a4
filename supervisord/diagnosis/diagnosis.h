/* What Drover tells of its own state.  All of these answer soon, whatever the store is doing. */
#pragma once

#include "supervisord/base/request.h"

method_fn method_status, method_doctor, method_why, method_hosts, method_locks, method_stats;
method_fn method_history;

/* {store: {kind, ok, error}, jobs: {state: count}} */
void queue_status(void (*done)(json_t *status, void *arg), void *arg);

/* Prometheus text about jobs and queues, and about schedules. */
void queue_metrics(void (*done)(const GString *text, void *arg), void *arg);
void schedule_metrics(void (*done)(const GString *text, void *arg), void *arg);
