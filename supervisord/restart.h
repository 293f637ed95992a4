/*
 * Deciding on a restart.  A child first runs the new program with --check-config, so that a broken
 * upgrade or a bad setting is refused while the old program still serves.  If that passes, the loop
 * ends and main() calls reexec().
 */
#pragma once

#include "supervisord/base/request.h"

/* The request is NULL for SIGUSR2.  One that names a pool replaces only that pool's workers. */
method_fn supervisor_restart;

/* Call it for each reaped child that was no worker; it may have been the check. */
void restart_reaped(pid_t pid, int status);

/* Call it when the loop has ended.  It answers the client that asked for a restart. */
void restart_close(bool restarting);
