/* Starts a command's first process, which is a child of the keeper. */
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include "workerd/job_run.h"
#include "workerd/output.h"

struct child {
	pid_t pid;			     /* also the id of its process group */
	int pipes[STREAMS];		     /* the reading ends of its output */
	int64_t max_memory, max_cpu_seconds; /* its limits; 0 for none */

	/* The keeper fills these in when it reaps the process. */
	int status;
	struct rusage usage;
};

/*
 * Returns NULL once the program runs, and otherwise the attempt's result.  The caller must have no
 * signal handlers, because they could run in the child while it shares the caller's memory.
 */
json_t *child_start(struct child *c, const struct job_run *job);
