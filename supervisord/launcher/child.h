/* The first process of a run, from its fork to its exec. */
#pragma once

#include "lib/base/value.h"
#include "proto/launch.h"

/* All that decides what is run.  Only the request and the descriptors come from the caller. */
struct run_plan {
	const char *dir; /* Drover's */
	const json_t *section;
	struct launch_request request;
	GArray *fds; /* of int; they become its descriptors from 0 on */
};

/*
 * Waits for a byte on the link, leaves root, and runs the command.  If it cannot, it writes the
 * reason to the link and exits.
 */
G_NORETURN void child_exec(const struct run_plan *plan, int link);
