/* The state of the pools and their workers, for status, doctor and the metrics. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <sys/types.h>

enum worker_state {
	WORKER_STARTING,
	WORKER_RUNNING,
	WORKER_DRAINING,
	WORKER_BACKOFF,
	WORKER_STATES
};

extern const char *const worker_state_names[WORKER_STATES];

/* One for each instance, and for each other worker that is draining or connected. */
struct worker_report {
	const char *pool; /* NULL if Drover did not start it */
	pid_t pid;	  /* 0 if there is none */
	enum worker_state state;
	int crashes; /* in a row */
	int64_t backoff;
	int running_jobs;
	const char *last_error; /* NULL if crashes is 0 */
};

struct pool_report {
	const char *name;
	int workers[WORKER_STATES];
	int64_t restarts, crashes; /* in this run */
};

/* The caller frees the array.  Its strings are borrowed until control returns to the loop. */
GArray *pools_report_workers(void); /* of struct worker_report */
GArray *pools_report(void);	    /* of struct pool_report */

/* The jobs that all workers on this host are running. */
int64_t pools_running_jobs(void);
