/*
 * This host's settings and workers, in a form that store threads may read.  The loop never edits
 * one: it publishes a new one, and the old one lasts for as long as any thread holds it.
 */
#pragma once

#include "supervisord/jobs/worker_info.h"

/* The settings that concern jobs.  Whoever is given one copies it. */
struct queue_config {
	const char *dir;
	const char *database; /* a libpq URL, or NULL for SQLite in the directory */
	const char *host;
	int64_t lease, heartbeat_timeout, kill_grace;
	int64_t default_timeout, retention; /* 0 for none */
	const char *on_failure;
	bool no_worker;
	json_t *tasks; /* by name: each a spec, with the key "command" added */
};

struct local_host {
	char *dir, *host, *node;
	const char *ctl; /* advice_ctl() */
	int64_t lease, heartbeat_timeout, kill_grace, default_timeout, retention;
	char *on_failure;
	bool no_worker;
	json_t *tasks;
	GPtrArray *workers;  /* of struct worker_info */
	GPtrArray *crashing; /* the same, for each pool that has no worker up because they crash */
};
typedef const struct local_host local_host_t;

/* For any thread. */
local_host_t *local_host_ref(void);
void local_host_unref(local_host_t *local);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(local_host_t, local_host_unref)

/* For a store thread: a reference that is dropped when the transaction ends. */
local_host_t *local_host_for(struct db *db);

/* The time limit that an attempt of this job has here, or 0 for none. */
int64_t job_timeout(local_host_t *local, const json_t *spec);

/* For the loop's thread. */
local_host_t *local_host(void); /* borrowed, until the next change */
void local_host_configure(const struct queue_config *config, const char *node);
void local_host_set_workers(const GPtrArray *workers, const GPtrArray *crashing);
void local_host_free(void);
