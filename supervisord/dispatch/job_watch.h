/*
 * Watching jobs for a change, on behalf of clients that wait.  One read by id serves all watches,
 * so a hundred clients cost the store no more than one.
 */
#pragma once

#include <event2/event.h>

#include "proto/job.h"

struct job_watch {
	/* The job as it was last seen.  Any difference from this, or its deletion, is a change. */
	int64_t id, attempt;
	enum job_state state;
	const char *queue; /* NULL for any */

	/* So is output past these offsets in stdout and stderr, if that is wanted. */
	bool wants_output;
	int64_t offsets[2];

	int64_t began; /* steady; one who has waited long can be told a little later */
	void (*on_change)(void *arg); /* the watch has been removed by then */
	void *arg;

	uint64_t serial; /* private; 0 while it is not added */
};

/* The watch is borrowed until it is removed.  Removing one that is not added does nothing. */
void job_watch_add(struct job_watch *w);
void job_watch_remove(struct job_watch *w);

void job_watches_wake(void); /* a job may have ended */
void job_watches_start(struct event_base *base);
void job_watches_close(void);
