/* What the files of pool/ share: the actual state, process by process. */
#pragma once

#include <event2/event.h>

#include "lib/os/proc.h"
#include "supervisord/pool/pool.h"

#define WORKER_MARKER "DROVER_WORKER_ID"
#define STATUS_UNKNOWN (-1) /* only a parent learns how a process ended */

#define EACH(it, array) \
	for (guint it##_i = 0; it##_i < (array)->len && ((it) = (array)->pdata[it##_i]); it##_i++)

struct process {
	/* What the roster keeps for the next supervisor. */
	pid_t pid;
	int64_t start;	 /* as in struct proc */
	char *pool;	 /* NULL if Drover did not start it */
	char *marker;	 /* in its environment, and so in that of its descendants */
	bool custom;	 /* it runs its pool's own command */
	pid_t speaker;	 /* who said hello: itself, or a process below a custom one */
	int64_t timeout; /* for its heartbeats; 0 if it is watched by its pid alone */
	int64_t lease;

	struct seat *seat; /* NULL once another is to take its place */
	int64_t max_rss;
	bool child, attached, missing, draining, told, terminated, killed, dead;
	int64_t silent_at; /* when it will count as silent, or 0 */
	int64_t kill_at;   /* when it will have had long enough to exit, or 0 */
	int64_t due, sweep_pause;
	char *why_killed;
	int pidfd;
	struct event *timer, *exit;
};

struct process_setup {
	struct event_base *base;
	int64_t lease, kill_grace, heartbeat_timeout;

	void (*retiring)(struct process *p); /* it wants a replacement, and still runs */
	void (*exited)(struct process *p, int status);
	void (*forgotten)(void); /* a dead one has been swept up after */
};

/* process.c */
extern GPtrArray *processes;
void processes_configure(const struct process_setup *given);
void processes_free(void);
void processes_changed(void);
struct process *process_new(pid_t pid, int64_t start);
void process_watch(struct process *p);	  /* once the roster's fields are set */
void process_schedule(struct process *p); /* after a deadline has come nearer */
void process_set_limits(struct process *p, int64_t timeout, int64_t max_rss);
void process_drain(struct process *p);
void process_stop(struct process *p); /* as that, but KILL comes after the grace, jobs or not */
bool process_reaped(pid_t pid, int status);
int process_running_jobs(const struct process *p);

/* launch.c: a worker of the pool that has these settings. */
struct process *launch(
    const char *dir, const char *workerd, const char *pool, const json_t *spec, GError **err);

/* orphans.c: one round of KILL for what p leaves.  True if there was nothing. */
bool orphans_sweep(const struct process *p);

/* roster.c */
void roster_write(const struct process *p);
void roster_remove(const struct process *p);
void roster_adopt(const char *dir); /* call it first; it keeps the pointer */
