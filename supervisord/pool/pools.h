/* The pools that the settings ask for, as the top of the supervisor sees them. */
#pragma once

#include <event2/event.h>

#include "supervisord/config/config.h"

/* Adopts the last run's workers.  give_up is called when a worker reaches max-crashes. */
void pools_init(struct event_base *base, const char *dir, const char *workerd,
    const struct config *config, void (*give_up)(void));

/* Starts, replaces and drains workers to fit.  None starts before the loop's next turn. */
void pools_configure(const struct config *config);
bool pools_roll(const char *pool, GError **err);

/* No worker starts from now on.  pools_stop() also ends ours, and calls done when they are gone. */
void pools_hold(void);
void pools_stop(void (*done)(void));
void pools_free(void); /* leaves the processes as they are */

bool pools_reaped(pid_t pid, int status); /* false if it was no worker */
void pools_spare(pid_t child);		  /* a child that is no worker's orphan; 0 for none */

/* [{pool, pid, state, crash_count, backoff_ms, running_jobs, last_error}] */
json_t *pools_status(void);

/* {NAME: {restarts, crashes}} in this run. */
json_t *pools_counts(void);

/* It takes the times of earlier crashes, and counts those of the last day and of this run. */
void pools_remember(GArray *crashes);
int64_t pools_crashes_24h(void);
