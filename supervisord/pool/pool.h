/*
 * Worker processes, as dispatch/ sees them.  Nothing in pool/ knows about jobs.  From the top:
 *
 *   pool.c      this interface; matches a worker's connection with its process
 *   report.c    describes the pools, for status and metrics
 *   pools.c     makes the pools fit the settings
 *   instance.c  the wanted state: keeps one worker running in each place of a pool
 *   launch.c    starts a worker's process
 *   monitor.c   watches a process, tells it to exit, kills it, and cleans up after it
 *   process.c   the actual state: a table of the processes that exist
 *
 * All of it is for the loop's thread.
 */
#pragma once

#include <sys/types.h>

#include "lib/base/value.h"
#include "supervisord/pool/hooks.h"

/*
 * The process behind a worker's hello; the same one again if it reconnects.  If it should drain,
 * the hook is called.  A pid of 0, from another namespace, cannot be watched and is never gone.
 * launched is what pool_find_launched() returned.
 */
struct process *pool_attach(pid_t pid, struct process *launched);
void pool_note_heartbeat(struct process *p);

/* Its connection closed.  One of ours that is not back within its heartbeat timeout is killed. */
void pool_detach(struct process *p);

/* Kills it and all its descendants; false if Drover did not start it. */
bool pool_kill(struct process *p, const char *why);

/* The worker with this pid has begun to drain by itself.  If it is ours, it is replaced. */
void pool_retire(pid_t hello_pid);

pid_t pool_pid(const struct process *p);
const char *pool_name(const struct process *p); /* NULL if Drover did not start it */
const char *pool_user(const struct process *p); /* NULL unless its pool has a user */

/* The worker of a pool with a user that this process is, or descends from; or NULL. */
struct process *pool_find_launched(pid_t pid, uid_t uid);

const char *pool_why_killed(const struct process *p); /* NULL if Drover did not kill it */

/* How many of the last run's workers are alive but not back, and the lease that they were given. */
int pool_missing(void);
int64_t pool_missing_lease(void);

/* What a pool will offer, whether or not its workers are up just now. */
struct planned_pool {
	const char *name;
	int slots;
	char **queues; /* empty for all */
	bool allow_shell_jobs;
	bool has_command; /* it runs a program of the user's, and not drover-workerd */
};

/* An array of those, which is good until the next reload. */
GArray *pool_planned(void);

/* A pool that has no worker up, because they keep crashing. */
struct crashing_pool {
	const char *name;
	char **queues; /* empty for all */
	const char *last_error;
};

GArray *pool_crashing(void); /* its strings are good until control returns to the loop */
