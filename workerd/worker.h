/* What every part of the worker shares: its settings, its event loop and its log. */
#pragma once

#include <event2/event.h>

#include "lib/base/value.h"

struct worker {
	char *dir;	/* the supervisor's directory */
	int64_t slots;	/* how many jobs it runs at once */
	json_t *queues; /* the names of those that it serves, for its hello; empty for all */
	bool allow_shell_jobs;
	bool supervised; /* a supervisor's pool started it */

	struct event_base *base;
	int exit_status;
};

extern struct worker worker;

/* Writes a line to standard error.  Keepers use it too. */
void worker_log(const char *fmt, ...) G_GNUC_PRINTF(1, 2);

/* If standard error is drover.log, has it follow that file's name from now on. */
void worker_follow_log(void);

/* Makes the worker exit at the end of this turn of the event loop. */
void worker_exit(int status);
