/* Starts a command's first process, as a child of the keeper or through the launcher. */
#pragma once

#include <sys/types.h>

#include "proto/launch.h"
#include "proto/limits.h"
#include "workerd/job_run.h"
#include "workerd/output.h"

struct child {
	pid_t pid;	    /* also the id of its process group */
	int pipes[STREAMS]; /* the reading ends of its output */
	struct process_limits limits;
	struct tree_limits tree_limits;
	struct cgroup *cgroup;	   /* NULL unless it has some of those */
	struct launched *launched; /* NULL unless it has another user, and so is not our child */

	int status; /* the keeper fills it in when it reaps the process */

	/* Set by child_finish(). */
	struct usage usage;
	struct cgroup_report limits_reached;
};

/*
 * Returns NULL once the program runs, and otherwise the attempt's result.  The caller must have no
 * signal handlers, because they could run in the child while it shares the caller's memory.
 */
json_t *child_start(struct child *c, const struct job_run *job);

/* Sends TERM to all the job's processes. */
void child_terminate(const struct child *c);

/* For a launched job: ends it, and sets its status.  Returns a result only if it never ran. */
json_t *child_end_launched(struct child *c);

/* Call it when all the job's processes are gone. */
void child_finish(struct child *c);
