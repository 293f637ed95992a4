/* Starting a pool's worker: its command line and its environment. */
#pragma once

#include "supervisord/config/config.h"
#include "supervisord/pool/process.h"

/* What a start needs from the user's files, which is gathered off the loop. */
struct launch;

/*
 * workerd is the path of drover-workerd.  Calls ready on a later turn of the loop, unless it is
 * cancelled first.  The launch is freed when ready returns.
 */
struct launch *launch_prepare(
    const char *workerd, const struct pool_config *pool, void (*ready)(void *arg), void *arg);
void launch_cancel(struct launch *l);

/* For ready.  Returns the process, already monitored, or NULL. */
struct process *launch_worker(struct launch *l, const struct pool_config *pool, GError **err);

/* Whether a worker that was started with the one must be replaced to get the other. */
bool launch_settings_differ(const struct pool_config *a, const struct pool_config *b);
