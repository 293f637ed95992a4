/* Making the pools fit the settings, and stopping them.  This is for the top of the supervisor. */
#pragma once

#include "supervisord/config/config.h"

extern GPtrArray *pools; /* of struct pool, for the files of pool/ */

/*
 * Configures the pools, and adopts the last run's workers.  workerd is the path of drover-workerd,
 * and on_max_crashes is called when one worker has crashed too often in a row.
 */
void pools_init(const char *workerd, const struct config *config, void (*on_max_crashes)(void));

/*
 * Starts, replaces and drains workers to fit.  None starts before the loop's next turn.  The pools
 * borrow from config until the next call has returned.
 */
void pools_configure(const struct config *config);

bool pools_replace_workers(const char *pool, GError **err);

/* No worker starts from now on.  pools_stop() also ends ours, and calls done when they are gone. */
void pools_suspend_starts(void);
void pools_stop(void (*done)(void));

void pools_free(void); /* leaves the processes as they are */
