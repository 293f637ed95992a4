/* What all of the worker shares: its settings, its loop, its log and its descriptors. */
#pragma once

#include <event2/event.h>
#include <sys/resource.h>

#include "lib/base/value.h"

struct worker {
	char *dir;
	int64_t slots;
	json_t *queues; /* empty for all */
	bool allow_shell_jobs;
	bool supervised;

	struct event_base *base;
	struct rlimit job_files; /* the limit on descriptors as it was before we raised it */
	int64_t free_descriptors;
	int exit_status;
};

extern struct worker worker;

void worker_log(const char *fmt, ...) G_GNUC_PRINTF(1, 2);
void worker_exit(int status); /* at the end of this turn of the loop */

/*
 * Jobs draw their descriptors from a budget, so that enough are always left to reconnect and to
 * read /proc.
 */
void descriptors_init(void);
bool descriptors_take(int64_t count);
void descriptors_return(int64_t count);
