/*
 * Worker processes: starting them, watching them and replacing them.  Jobs are not known here.
 */
#pragma once

#include <sys/types.h>

#include "lib/base/value.h"

/* One worker's process: started by this supervisor, by an earlier one, or by someone else. */
struct process;

/* None of these is called from inside one of the functions below. */
struct pool_hooks {
	void (*drain)(struct process *p);  /* give it no more jobs, and tell it to finish */
	void (*silent)(struct process *p); /* not ours to kill, and its heartbeats have stopped */
	void (*gone)(struct process *p);   /* dead, and all that came to us is swept; drop p */
	void (*changed)(void);		   /* pool_missing() or pool_planned() may differ */
	int (*running_jobs)(const struct process *p);
};

void pool_set_hooks(const struct pool_hooks *given);

/*
 * The process behind a worker's hello; the same one again if it reconnects.  If it should drain,
 * the hook is called.  A pid of 0, from another namespace, cannot be watched and is never gone.
 */
struct process *pool_attach(pid_t pid);
void pool_note_heartbeat(struct process *p);

/* Its connection closed.  One of ours that stays away is killed as a silent one is. */
void pool_detach(struct process *p);

/* Kills it and all below it; false if Drover did not start it. */
bool pool_kill(struct process *p, const char *why);

/* The worker with this pid is on its way out by its own wish; if it is ours, it is replaced. */
void pool_retire(pid_t speaker);

pid_t pool_pid(const struct process *p);
const char *pool_name(const struct process *p); /* NULL if Drover did not start it */

/* How many of the last run's workers are alive but not back, and the lease that they were given. */
int pool_missing(void);
int64_t pool_missing_lease(void);

/*
 * What the pools will offer, whether or not their workers are up just now:
 * [{pool, slots, queues: [] for all, allow_shell_jobs, custom: it has its own command}].
 */
json_t *pool_planned(void);
