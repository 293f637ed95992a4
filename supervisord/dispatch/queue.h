/* The queue, as the rest of the supervisor sees it.  All of this is for the loop's thread. */
#pragma once

#include <event2/event.h>

#include "supervisord/base/request.h"

/* Copied when it is passed. */
struct queue_config {
	const char *dir;
	const char *database; /* a libpq URL, or NULL for SQLite in the directory */
	const char *host;
	int64_t lease, heartbeat_timeout, kill_grace;
	int64_t default_timeout, retention; /* 0 for none */
	const char *on_failure;
	bool no_worker;
	json_t *tasks; /* {NAME: {command, and job fields under the protocol's keys}} */
};

/*
 * Fails only for what waiting cannot mend: a bad URL, an unreadable file, a store from the future.
 * With PostgreSQL away it succeeds, and keeps trying.  Call it before any worker starts.
 */
bool queue_start(struct event_base *base, const struct queue_config *config, GError **err);
void queue_reconfigure(const struct queue_config *config); /* all but dir, database and host */

/*
 * No new claims.  After drain ms (negative for never) running jobs are interrupted.  Calls done
 * when none is left and the results are stored, or the store has been away too long.  Calling it
 * again can shorten the drain.
 */
void queue_drain(int64_t drain, void (*done)(void));

/* Before an exec: no new claims, and done is called once nothing is on its way to the store. */
void queue_quiesce(void (*done)(void));
void queue_close(void);

/* {store: {kind, ok, error}, jobs: {state: count}}; soon, whatever the store does. */
void queue_status(void (*done)(json_t *status, void *arg), void *arg);

/* Prometheus text about jobs, queues and schedules, as promptly. */
void queue_metrics(void (*done)(const GString *text, void *arg), void *arg);

/* {checks: [...]} with store, workers and queue_health.  The answer is never an error. */
method_fn queue_doctor;

method_fn queue_submit, queue_get, queue_list, queue_logs, queue_wait, queue_cancel, queue_retry,
    queue_delete, queue_prune, queue_step, queue_step_done, queue_gate, queue_approve, queue_reject,
    queue_why, queue_hosts, queue_locks, queue_stats, queue_list_queues, queue_pause, queue_resume,
    queue_set;

method_fn worker_hello, worker_heartbeat, worker_draining, worker_job_done;
