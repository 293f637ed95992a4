/*
 * The wanted state.  A pool has one instance for each worker that it should have.  An instance has
 * either a process or a timer that will start one, and it counts crashes to decide how long to
 * wait. A process that is to be replaced leaves its instance at once, and drains beside its
 * successor.
 */
#pragma once

#include "supervisord/config/config.h"
#include "supervisord/pool/process.h"

struct pool {
	const struct pool_config *config; /* borrowed from the settings in force */
	GPtrArray *instances;
	int64_t restarts, crashes; /* in this run */
};

struct instance {
	struct pool *pool;
	struct process *process;
	struct event *timer;
	struct launch *launch; /* between the timer and the process */
	int64_t started_at;    /* of its last process, by steady_now() */
	int64_t backoff;       /* the length of the wait that it is in */
	int crashes;	       /* in a row; read it with instance_crashes() */
	bool ever_started;
	char *last_error;
};

/* Set for good when a stop or a restart begins.  No worker starts after that. */
extern bool starts_suspended;

/* Keeps the path of drover-workerd.  The callback is for when an instance reaches max-crashes. */
void instances_init(const char *workerd, void (*on_max_crashes)(void));

struct instance *instance_new(struct pool *pool); /* its process starts on the loop's next turn */
void instance_free(void *arg);
void instance_start_after(struct instance *instance, int64_t wait);

/* Drains its process, if it has one, and starts no other. */
void instance_drain(struct instance *instance);

/* Crashes in a row: 0 once its process has run for stable-after. */
int instance_crashes(const struct instance *instance);

/* Drains a process that has an instance, and starts another in its place. */
void instance_replace(struct process *p);

void instance_on_exited(struct process *p, int status);
