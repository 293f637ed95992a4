/*
 * The "wait" requests that are in flight, so that diagnosis can tell when a job waits for another.
 * The loop adds and ends them, and any thread may read them.
 */
#pragma once

#include "supervisord/base/request.h"

struct client_wait {
	pid_t pid;
	GArray *ids;	/* sorted; or NULL for a filter */
	json_t *filter; /* the request's keys, if it has no ids */
};

/* Returns what to give to client_wait_end(), which takes NULL too. */
struct client_wait *client_wait_begin(const struct request *req);
void client_wait_end(struct client_wait *wait);

GPtrArray *client_waits_copy(void); /* it owns its elements */
