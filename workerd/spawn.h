/* A command's first process: starting it, and judging how it ended. */
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include "workerd/output.h"

struct child {
	pid_t pid; /* and its process group */
	int pipes[STREAMS];
	int status; /* these two are for whoever reaps it to fill in */
	struct rusage usage;
};

/* NULL once it runs; otherwise the attempt's result.  The caller has no signal handlers. */
json_t *child_start(struct child *c, const json_t *job);

/* The result of a job that ended by itself, given what it printed. */
json_t *child_result(const struct child *c, const json_t *job, const struct output *o);
