/* Decides when the service has become ready, and when it has stopped working. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Forgets all about the last run. */
void health_reset(void);

/* For check = notify: opens the socket, and returns the value for NOTIFY_SOCKET. */
char *health_open_notify(GError **err);
int health_notify_fd(void); /* or -1 */
void health_read_notify(void);

/*
 * Does what is due, and returns when to call it again.  It sets keeper.run.ready, or else
 * keeper.run.error if the service should be stopped.
 */
int64_t health_tick(void);

/* Call it for each child that is reaped, other than the main process. */
void health_reaped(pid_t pid, int status);

/* Ends a check that is under way. */
void health_stop(void);
