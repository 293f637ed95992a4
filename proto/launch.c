#include "proto/launch.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/os/socket.h"

#define REPLY_TIMEOUT_MS (20 * SECOND)
#define TRIES 3 /* the launcher hangs up on a caller that is slow to speak */
#define EXIT_CANNOT_RUN 126

bool
launch_receive(int fd, void *packet, size_t size, GArray *fds, int timeout_ms)
{
	g_autoptr(GString) data = g_string_new(NULL);
	g_autoptr(GArray) unwanted = g_array_new(false, false, sizeof(int));
	ssize_t length = -1;
	int ready;

	while ((ready = poll(&(struct pollfd){ fd, POLLIN }, 1, timeout_ms)) < 0 && errno == EINTR)
		continue;
	/* A peer that closed with a packet unread causes one error, before what it sent. */
	for (int i = 0; ready > 0 && length < 0 && i < 2; i++)
		length = socket_receive(fd, data, fds ? fds : unwanted);
	for (guint i = 0; i < unwanted->len; i++)
		close(g_array_index(unwanted, int, i));
	if (length <= 0)
		return false;
	memset(packet, 0, size);
	memcpy(packet, data->str, MIN(size, (size_t)length));
	return true;
}

static int
open_connection(const char *dir)
{
	g_autofree char *folder = g_build_filename(dir, "run", NULL);
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0 || socket_connect_in(fd, folder, LAUNCHER_SOCKET) == 0)
		return fd;
	close(fd);
	return -1;
}

static void
send_op(int fd, enum launch_op op, int number)
{
	struct launch_request request = { .op = op, .number = number };

	socket_send(fd, &request, sizeof request, NULL, 0);
}

/* Returns the connection, or -1. */
static int
call(const char *dir, const struct launch_request *request, const int *fds, size_t count,
    struct launch_reply *reply, GError **err)
{
	for (int i = 0, fd; i < TRIES && (fd = open_connection(dir)) >= 0; i++) {
		bool answered = socket_send(fd, request, sizeof *request, fds, count) &&
		    launch_receive(fd, reply, sizeof *reply, NULL, REPLY_TIMEOUT_MS);

		if (answered && !*reply->error)
			return fd;
		close(fd);
		if (answered) {
			fail(
			    err, reply->temporary ? ERR_INTERNAL : ERR_INVALID, "%s", reply->error);
			return -1;
		}
	}
	fail(err, ERR_NOT_RUNNING,
	    "the launcher, which runs programs as other users, does not answer; stop Drover, and "
	    "start it as root");
	return -1;
}

/*
 * The record of a run is a symbolic link, whose target is "SCOPE KEEPER START FIRST".  A link is
 * made in one step, and needs no room on a full disk.
 */
static char *
record_path(const char *dir, pid_t caller)
{
	return g_strdup_printf("%s/run/launched-%d", dir, caller);
}

static void
write_record(const struct launched *run)
{
	struct proc keeper = { 0 };

	proc_read(run->report.keeper, &keeper);

	g_autofree char *path = record_path(run->dir, getpid());
	g_autofree char *text = g_strdup_printf("%s %d %" PRId64 " %d", proc_scope(),
	    run->report.keeper, keeper.start, run->report.pid);

	unlink(path);
	(void)!symlink(text, path);
}

bool
launched_by(const char *dir, pid_t caller, struct launched_pids *pids)
{
	g_autofree char *path = record_path(dir, caller);
	g_autofree char *text = g_file_read_link(path, NULL);
	g_auto(GStrv) words = g_strsplit(text ? text : "", " ", -1);
	struct proc keeper;

	if (g_strv_length(words) < 4)
		return false;
	if (strcmp(words[0], proc_scope()) != 0 ||
	    !proc_read((pid_t)strtol(words[1], NULL, 10), &keeper) || keeper.dead ||
	    keeper.start != strtoll(words[2], NULL, 10)) {
		unlink(path);
		return false;
	}
	if (pids)
		*pids = (struct launched_pids){ keeper.pid, (pid_t)strtol(words[3], NULL, 10) };
	return true;
}

bool
launched_start(struct launched *run, const char *dir, const struct launch_request *request,
    const int *fds, size_t count, const struct cgroup *cgroup, GError **err)
{
	run->dir = dir;
	run->fd = call(dir, request, fds, count, &run->report, err);
	if (run->fd < 0)
		return false;
	if (request->op != LAUNCH_CHECK)
		write_record(run);
	if (cgroup && !cgroup_add(cgroup, run->report.pid)) {
		fail(err, ERR_INVALID,
		    "cannot put it in its cgroup: %s; what has both a user and limits needs a "
		    "worker that the supervisor started",
		    g_strerror(errno));
		launched_end(run);
		return false;
	}
	send_op(run->fd, LAUNCH_GO, 0);
	return true;
}

void
launched_signal(const struct launched *run, enum launch_op op, int sig)
{
	send_op(run->fd, op, sig);
}

void
launched_end(struct launched *run)
{
	g_autofree char *record = record_path(run->dir, getpid());

	shutdown(run->fd, SHUT_WR);
	if (!launch_receive(run->fd, &run->report, sizeof run->report, NULL, -1))
		run->report.status = W_EXITCODE(0, SIGKILL); /* its root keeper was killed */
	close(run->fd);
	run->fd = -1;
	unlink(record);
}

static void
pass_signals_on(const struct launched *run, const sigset_t *blocked)
{
	struct pollfd watch[] = { { run->fd, POLLIN }, { signalfd(-1, blocked, 0), POLLIN } };
	struct signalfd_siginfo info;

	while (!watch[0].revents)
		if (poll(watch, G_N_ELEMENTS(watch), -1) > 0 && watch[1].revents &&
		    read(watch[1].fd, &info, sizeof info) == sizeof info)
			launched_signal(run,
			    info.ssi_signo == SIGTERM ? LAUNCH_SIGNAL_ALL : LAUNCH_SIGNAL,
			    (int)info.ssi_signo);
}

void
launch_stand_in(const char *dir, const struct launch_request *request, int started)
{
	static const int fds[] = { STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO };
	g_autoptr(GError) err = NULL;
	struct launched run = { .fd = -1 };
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	if (launched_start(&run, dir, request, fds, G_N_ELEMENTS(fds), NULL, &err)) {
		if (started >= 0)
			eventfd_write(started, 1);
		pass_signals_on(&run, &all);
		launched_end(&run);
	}
	if (err || *run.report.error) {
		dprintf(STDERR_FILENO, "drover: %s\n", err ? err->message : run.report.error);
		_exit(EXIT_CANNOT_RUN);
	}
	if (WIFSIGNALED(run.report.status)) {
		prctl(PR_SET_DUMPABLE, 0);
		signal(WTERMSIG(run.report.status), SIG_DFL);
		raise(WTERMSIG(run.report.status));
		sigprocmask(SIG_UNBLOCK, &all, NULL);
	}
	_exit(WEXITSTATUS(run.report.status));
}

bool
launcher_is_running(const char *dir)
{
	int fd = open_connection(dir);

	return fd >= 0 && close(fd) == 0;
}

/* The launcher takes connections in order, so whatever is asked later finds the new file. */
void
launcher_reload(const char *dir)
{
	int fd = open_connection(dir);

	if (fd < 0)
		return;
	send_op(fd, LAUNCHER_RELOAD, 0);
	close(fd);
}

bool
launcher_test(const char *dir, const char *file, GError **err)
{
	struct launch_reply reply;
	int fd = call(dir, &(struct launch_request){ .op = LAUNCHER_TEST }, NULL, 0, &reply, err);

	if (fd < 0)
		return false;
	close(fd);
	return strcmp(reply.subject, file) == 0 ||
	    fail(err, ERR_INVALID,
		"only %s may name users, since root started Drover with that file; to use %s, stop "
		"Drover and start it again",
		reply.subject, file);
}
