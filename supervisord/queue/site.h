/* What the queue knows of this host.  The loop replaces it whole, so any thread may hold one. */
#pragma once

#include "supervisord/queue/queue.h"

struct site {
	char *dir, *host, *node;
	char *ctl; /* "droverctl", with --dir if it needs one: how a command to paste starts */
	int64_t lease, heartbeat_timeout, kill_grace, default_timeout, retention;
	char *on_failure;
	bool no_worker;
	json_t *tasks;
	json_t *workers; /* see roster.h */
};

typedef const struct site site_t;

site_t *site_get(void);
void site_unref(site_t *site);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(site_t, site_unref)

/* An attempt's time limit, or 0 for none. */
int64_t site_timeout(site_t *site, const json_t *spec);

/* For the loop's thread. */
site_t *here(void); /* borrowed, until the next change */
void site_configure(const struct queue_config *config, const char *node);
void site_set_workers(json_t *workers); /* takes it */
void site_free(void);
