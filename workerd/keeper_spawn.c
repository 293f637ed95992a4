#include "workerd/keeper_spawn.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/os/fd_limit.h"
#include "proto/files/keeper_record.h"
#include "workerd/keeper.h"
#include "workerd/lease.h"
#include "workerd/worker.h"

/*
 * A keeper is a new exec of this program rather than a fork, so that it shares none of the worker's
 * heap, threads or libcurl.  It starts in its own session, with all signals blocked.
 */
static int
spawn_self(pid_t *pid, int channel)
{
	char *argv[] = { KEEPER_NAME, worker.dir, NULL };
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attr;
	sigset_t all;

	/* sigfillset() leaves out glibc's own two signals, which jobs would then find ignored. */
	memset(&all, 0xff, sizeof all);
	posix_spawnattr_init(&attr);
	posix_spawnattr_setsigdefault(&attr, &all);
	posix_spawnattr_setsigmask(&attr, &all);
	posix_spawnattr_setflags(
	    &attr, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
	posix_spawn_file_actions_init(&files);
	/* The lease goes first: in the worker it has the number that the channel is to get. */
	posix_spawn_file_actions_adddup2(&files, lease_descriptor(), KEEPER_LEASE_FD);
	posix_spawn_file_actions_adddup2(&files, channel, KEEPER_CHANNEL_FD);
	posix_spawn_file_actions_addclosefrom_np(&files, KEEPER_LEASE_FD + 1);

	int error = posix_spawn(pid, "/proc/self/exe", &files, &attr, argv, environ);

	posix_spawn_file_actions_destroy(&files);
	posix_spawnattr_destroy(&attr);
	return error;
}

pid_t
keeper_spawn(int *channel)
{
	int pair[2];
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) != 0)
		return -1;

	int error = spawn_self(&pid, pair[1]);

	close(pair[1]);
	if (error != 0) {
		close(pair[0]);
		errno = error;
		return -1;
	}
	prlimit(pid, RLIMIT_NOFILE, fd_limit_original(), NULL);
	*channel = pair[0];
	return pid;
}
