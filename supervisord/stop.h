/*
 * Stopping.  It has three stages, each begun when the one before is done:
 *
 *  1. The queue drains: running jobs finish, or are interrupted when the drain time is up.
 *  2. The workers and the services are told to exit, and are killed if they do not.
 *  3. The store finishes its last ops, and the loop ends.
 *
 * The last two have a time limit, so that neither a process that survives KILL nor a store that
 * hangs can keep the supervisor from exiting.  A restart goes through the third stage alone.
 */
#pragma once

#include "supervisord/base/request.h"

void stop_init(void);

/* Call it when the loop has ended.  It answers the clients that asked for the stop. */
void stop_close(void);

/* Stops after a drain of this many milliseconds.  A second call can shorten the drain. */
void stop_begin(int64_t drain, const char *reason, const struct peer *who);

/*
 * Returns whether the process that asks for a stop is one that Drover started.  If it belongs to a
 * job, the stop will not make that job run again.
 */
bool stop_note_asker(pid_t pid);

method_fn supervisor_stop;

/* The third stage: takes no more work, and ends the loop once the store has no op in flight. */
void stop_loop_when_idle(void);
