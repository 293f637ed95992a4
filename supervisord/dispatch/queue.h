/*
 * Running jobs, as the top of the supervisor sees it.  All of dispatch/ is for the loop's thread.
 */
#pragma once

#include <event2/event.h>

#include "supervisord/jobs/local_host.h"

/*
 * Fails only for what waiting cannot fix: a bad URL, an unreadable file, a store of a later
 * version. If PostgreSQL is away it succeeds, and keeps trying.  Call it before any worker starts.
 */
bool queue_start(struct event_base *base, const struct queue_config *config, GError **err);
void queue_reconfigure(const struct queue_config *config); /* all but dir, database and host */

/* For the layers above, which share its news and its one timer.  Either may be NULL. */
struct queue_watcher {
	void (*news)(unsigned news); /* what other hosts did may be missing from it */
	void (*tick)(void);	     /* once a second, until the queue stops */
	bool ticks_in_drain;	     /* or, with this, until its last job has ended */
};

void queue_watch(const struct queue_watcher *watcher);

/*
 * Stops claiming.  After drain ms (negative for never) running jobs are interrupted.  Calls done
 * when none is left and the results are stored, or the store has been away too long.  Calling it
 * again can shorten the drain.
 */
void queue_drain(int64_t drain, void (*done)(void));

/* Before an exec or an exit: stops claiming, and calls done once no op is in flight. */
void queue_quiesce(void (*done)(void));

void queue_close(void);
