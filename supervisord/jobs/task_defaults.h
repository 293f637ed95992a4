/*
 * The defaults that a task gives to a job: those of this host's file, and those that any host has
 * shared.  The shared ones are kept in memory, so that a submit pays no round trip for them.
 */
#pragma once

#include "lib/base/clock.h"
#include "supervisord/jobs/local_host.h"

/* No submit uses shared defaults that were read longer ago than this. */
#define SHARED_TASKS_MAX_AGE (3 * SECOND / 2)

/* Returns a new map, or NULL if there are none.  For any thread. */
json_t *task_defaults_for(local_host_t *local, const char *task);

/* For a store thread.  The second reads only if what is in memory is too old. */
void shared_tasks_read(struct db *db);
void shared_tasks_refresh(struct db *db);

/* It changes whenever the shared defaults do.  For any thread. */
unsigned shared_tasks_version(void);

void shared_tasks_free(void);
