/* What the queue knows of this host.  The loop replaces it whole, so any thread may hold one. */
#pragma once

#include "supervisord/dispatch/queue.h"

struct local_host {
	char *dir, *host, *node;
	char *ctl; /* "droverctl", with --dir if it needs one: how a command to paste starts */
	int64_t lease, heartbeat_timeout, kill_grace, default_timeout, retention;
	char *on_failure;
	bool no_worker;
	json_t *tasks;
	json_t *workers; /* see roster.h */
};

typedef const struct local_host local_host_t;

local_host_t *local_host_ref(void);
void local_host_unref(local_host_t *local);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(local_host_t, local_host_unref)

/* An attempt's time limit, or 0 for none. */
int64_t job_timeout(local_host_t *local, const json_t *spec);

/* For the loop's thread. */
local_host_t *local_host(void); /* borrowed, until the next change */
void local_host_configure(const struct queue_config *config, const char *node);
void local_host_set_workers(json_t *workers); /* takes it */
void local_host_free(void);
