/*
 * A description of a worker: which jobs it can run, and how many at once.  Claims and diagnosis
 * use these, and never the connected worker, which belongs to the loop.
 */
#pragma once

#include <sys/types.h>

#include "supervisord/jobs/need.h"

/* The kinds of job that are built into a worker. */
enum {
	KIND_NOOP = 1 << 0,
	KIND_HTTP = 1 << 1,
	KIND_COMMAND = 1 << 2,
	ALL_KINDS = (1 << 3) - 1,
};

/* A process that keeps an attempt from ending, because its worker may not signal it. */
struct unkillable {
	int64_t job, attempt, pid;
};

#define UNKILLABLE_MAX 8 /* of a worker's, so many are known to diagnosis */

struct worker_info {
	char *pool; /* NULL if Drover did not start it */
	pid_t pid;  /* 0 if it is not known */
	int slots;
	int extra_slots; /* how many jobs it takes beyond those; see enum slot_kind */
	char **queues;	 /* empty for all */
	char **tasks;	 /* its own, and the configuration file's if it runs commands */
	unsigned kinds;
	int revision; /* of the protocol; 0 for a worker of release 0.1 */
	bool allow_shell_jobs;
	bool draining;
	char *last_error; /* for a pool that keeps crashing; otherwise NULL */
	struct unkillable unkillable[UNKILLABLE_MAX]; /* the unused ones are zero */
	bool planned; /* no worker of this pool is connected, and this is what one would offer */
};

/* The copy is counted by reference.  All its references must be taken and dropped on one thread. */
struct worker_info *worker_info_copy(const struct worker_info *info);
struct worker_info *worker_info_ref(struct worker_info *info);
void worker_info_unref(struct worker_info *info);
GPtrArray *worker_info_array_new(void); /* it owns its elements */

/* The keys are those of worker.hello, which is also how other hosts find them in the store. */
struct worker_info *worker_info_from_json(const json_t *map);
json_t *worker_info_to_json(const struct worker_info *info);

/* The kind that a worker needs for a task of the file; 0 if that has nothing to run, or is NULL. */
unsigned task_kind(const json_t *task);

/* Reads the list that a hello or a heartbeat has under "unkillable". */
void unkillable_from_json(struct unkillable *to, const json_t *list);

bool worker_takes_queue(const struct worker_info *w, const char *queue);
bool worker_is_allowed(const struct worker_info *w, const struct need *need);
bool worker_is_able(const struct worker_info *w, const struct need *need);

/* All three of those.  The caller checks the lane's host. */
bool worker_serves(const struct worker_info *w, const struct lane *lane);

/* Whether the two would serve the same lanes, each in the same kind of slot. */
bool workers_serve_alike(const struct worker_info *a, const struct worker_info *b);

/* The slot that the lane's jobs would use.  A worker with no extra slots gives them a usual one. */
enum slot_kind worker_slot_for(const struct worker_info *w, const struct lane *lane);
