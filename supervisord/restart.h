/*
 * A restart is an execve(2) in place.  The new program first vouches for itself and its settings,
 * and is then handed the pid file, the socket and the clients with no request in flight.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

void restart_reaped(pid_t pid, int status);
void restart_then_stop(void);

/* As the loop ends: answers whoever asked for a restart. */
void restart_close(bool restarting);

/* The two sides of the exec.  The first returns only if it fails. */
void restart_exec(void);
void restart_resume(void); /* takes what was handed over, if anything was */
