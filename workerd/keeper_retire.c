#include "workerd/keeper_retire.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "proto/files/keeper_record.h"

/* Returns whether any child is left. */
static bool
reap(void)
{
	pid_t pid;

	while ((pid = waitpid(-1, NULL, WNOHANG | __WALL)) > 0)
		continue;
	return pid == 0;
}

bool
keeper_has_leftovers(const int pipes[STREAMS])
{
	for (enum stream stream = 0; stream < STREAMS; stream++) {
		struct pollfd closed = { .fd = pipes[stream] };

		if (closed.fd >= 0 && poll(&closed, 1, 0) == 0)
			return true;
	}
	return reap();
}

void
keeper_retire(void)
{
	prctl(PR_SET_NAME, RETIRED_KEEPER_NAME);
}

void
keeper_outlast_leftovers(const int pipes[STREAMS], int sigchld_fd)
{
	struct pollfd fds[] = { { pipes[STREAM_OUT], POLLIN }, { pipes[STREAM_ERR], POLLIN },
		{ sigchld_fd, POLLIN } };
	char dropped[65536];

	while (reap() || fds[STREAM_OUT].fd >= 0 || fds[STREAM_ERR].fd >= 0) {
		poll(fds, G_N_ELEMENTS(fds), -1);
		for (size_t i = 0; i < G_N_ELEMENTS(fds); i++)
			if (fds[i].revents && read(fds[i].fd, dropped, sizeof dropped) == 0)
				fds[i].fd = -1;
	}
}
