/* Making this host's workers known: to the store's threads, and through the heartbeat to others. */
#pragma once

#include "supervisord/dispatch/workers.h"

/* Works out w->info, for a new worker or a new configuration. */
void worker_describe(struct worker *w);

/* Call it whenever a worker or a pool has changed. */
void workers_publish(void);
