/* The store threads.  Each takes batches from its inbox and runs them on its own connection. */
#pragma once

#include "supervisord/store/backend.h"
#include "supervisord/store/db.h"

/* All of these are for the loop. */

/*
 * Makes a db for each thread, and tries once to connect the writer's, so that a wrong setting is
 * reported at the start.  Returns the fault of that try, and sets *message if there is one; it
 * lasts until the first op is posted.
 */
enum fault runners_open(
    const struct backend *backend, const struct store_location *location, const char **message);

/* Starts a thread unless it is running.  Returns false, after logging, if it cannot. */
bool runner_start(enum store_thread thread);

/* How long a thread has been in its transaction, and the statement that it is at. */
int64_t runner_busy_for(enum store_thread thread, const char **statement);

/* The long_running of the op that a thread is in, or NULL. */
const char *runner_long_running(enum store_thread thread);

/* Waits for the threads to end.  The ops that they did not finish are left in their inboxes. */
void runners_stop(void);
void runners_close(void);
