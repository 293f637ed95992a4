/* Whether some worker can run a lane's jobs, and what to tell the user if none can. */
#pragma once

#include "supervisord/jobs/roster.h"

/* From best to worst. */
enum coverage {
	COVERAGE_OK,	    /* a worker takes such jobs, or a pool's will when it is back */
	COVERAGE_NO_TASK,   /* the queue has workers, and none can run this */
	COVERAGE_NO_SHELL,  /* the queue has workers, and none allows shell jobs */
	COVERAGE_NO_WORKER, /* the queue has none */
	COVERAGE_NO_HOST,   /* the lane's host is not alive */
};

/* Among the workers of all hosts, or of one. */
enum coverage roster_coverage(const struct roster *roster, const struct lane *lane);
enum coverage workers_coverage(const GPtrArray *workers, const struct lane *lane);

/*
 * Says why a lane is not covered.  The message ends with a command that would fix that, which is
 * also put in *command if that is not NULL.  The caller frees both.
 */
char *coverage_explain(enum coverage coverage, const struct lane *lane, char **command);

/* The same if a pool of this host takes the lane's queue and keeps crashing; otherwise NULL. */
char *coverage_explain_crashes(const struct lane *lane, char **command);
