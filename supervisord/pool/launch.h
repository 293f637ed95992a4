/* Starting a pool's worker: its command line and its environment. */
#pragma once

#include "supervisord/config/config.h"
#include "supervisord/pool/process.h"

/* workerd is the path of drover-workerd.  Returns the process, already monitored, or NULL. */
struct process *launch_worker(const char *workerd, const struct pool_config *pool, GError **err);

/* Whether a worker that was started with the one must be replaced to get the other. */
bool launch_settings_differ(const struct pool_config *a, const struct pool_config *b);
