/* One run of the supervisor: it starts the parts, runs the loop, reads signals, and closes down. */
#pragma once

#include <signal.h>

/* The signals that the loop reads from a descriptor.  All threads must have them blocked. */
void supervisor_signals(sigset_t *set);

/*
 * Call it with the directory held and the settings loaded.  It returns the status to exit with; or
 * RUN_AGAIN for a restart, having closed all but what the next program is to be handed.
 */
#define RUN_AGAIN (-1)
int supervisor_run(void);
