/* Starts the service's main process, and gives its checks the same surroundings. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

/* Works out the environment.  notify_socket is the value for NOTIFY_SOCKET, or NULL. */
bool child_prepare(const char *notify_socket, GError **err);

/* Returns the pid, which is also its process group's, or -1 with an error. */
pid_t child_start_service(GError **err);

/*
 * fork(2), with the child in a process group of its own, with default signal handling, and with
 * these as its standard output and error.  It is killed if the keeper dies.
 */
pid_t child_fork(int out, int error);

/*
 * In such a child: runs the check with the service's user, environment, directory and umask.
 * started is as for probe_run().
 */
G_NORETURN void child_exec_check(int started);
