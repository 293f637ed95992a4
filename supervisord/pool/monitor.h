/*
 * Watching each worker process, from its start until its orphans are gone.
 *
 * Callers only change what is wanted of a process.  Its one timer then compares that with what is
 * so, and acts: it asks the process to drain, or kills it for being silent or slow to exit.  So the
 * hooks of dispatch/ are never called from inside a call that dispatch/ made.
 *
 * Only processes that Drover started are signalled, and never by a pid that may have been reused.
 * A dead process is reported as gone only after its orphans are dead too, so that its jobs cannot
 * be running still when they are run again.
 */
#pragma once

#include "supervisord/pool/process.h"

#define STATUS_UNKNOWN (-1) /* only a parent learns how a process ended */

struct monitor_config {
	int64_t lease, kill_grace;
	int64_t heartbeat_timeout; /* for workers that Drover did not start */

	void (*too_large)(struct process *p);	       /* it is past max_rss, and still runs */
	void (*exited)(struct process *p, int status); /* only for one that Drover started */
	void (*removed)(void);			       /* a process has left the table */
};

void monitor_configure(const struct monitor_config *given);

void monitor_start(struct process *p);
void monitor_set_limits(struct process *p, int64_t heartbeat_timeout, int64_t max_rss);

/* Sets the timer again.  Call it after a change that may have brought a deadline nearer. */
void monitor_schedule(struct process *p);

/* Three ways to end a process: when its jobs are done, within the kill grace, or now. */
void monitor_drain(struct process *p);
void monitor_terminate(struct process *p);
bool monitor_kill(struct process *p, const char *why); /* false if Drover did not start it */

/* Call it for each child that was reaped.  Returns false if that was no worker. */
bool monitor_reaped(pid_t pid, int status);
