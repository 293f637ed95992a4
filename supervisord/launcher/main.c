/*
 * drover-launcher runs the sections of the file that name a user.  It is the only part of Drover
 * that keeps root, and it exists only while the file has such a section.
 *
 * DESIGN
 *
 * The supervisor forks it before leaving root, which fixes its file and the one user who may call
 * it.  It reads the file itself.  A caller sends a section's name, some numbers and descriptors
 * (proto/launch.h).  For each, the launcher forks a root keeper, which starts the command as its
 * user, passes signals on, and ends the whole tree.  Timeouts, leases, output, logs and cgroups are
 * all left to the caller, who is not root.
 *
 * To reload, it executes itself again.  So an upgrade reaches it too, and it understands the new
 * release's keys.  Root keepers do not need it: they outlive it, and the supervisor.
 *
 * GUARANTEES
 *
 * - No command, path or variable comes from a caller.  Whoever controls the supervisor's user can
 *   only start, signal and feed what the file defines.
 * - It reads only files that root alone can change, and creates none.  It enters a directory only
 *   after leaving root.  It talks to no client, database or network.
 * - When a caller goes away, its run is killed.
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/os/proctree.h"
#include "lib/os/root_path.h"
#include "supervisord/launcher/descriptors.h"
#include "supervisord/launcher/root_keeper.h"
#include "supervisord/launcher/sections.h"

#define REQUEST_TIMEOUT_MS (2 * SECOND)
#define ACCEPT_PAUSE_US 50000

static const char *const kinds[] = {
	[LAUNCH_TASK] = "task",
	[LAUNCH_POOL] = "pool",
	[LAUNCH_SERVICE] = "service",
	[LAUNCH_CHECK] = "service",
};

static struct {
	char *program, *dir, *file, *caller; /* the last is a uid */
	json_t *sections;
} self;

G_GNUC_PRINTF(3, 4)
static void
refuse(int connection, bool temporary, const char *fmt, ...)
{
	struct launch_reply reply = { .temporary = temporary };
	va_list ap;

	va_start(ap, fmt);
	g_vsnprintf(reply.error, sizeof reply.error, fmt, ap);
	va_end(ap);
	send_reply(connection, &reply);
}

/* Runs the installed program; or this one, if someone other than root could have replaced that. */
static void
exec_self(char *mode)
{
	char *argv[] = { self.program, mode, self.dir, self.file, self.caller, NULL };

	if (only_root_can_change(self.program, NULL))
		execv(self.program, argv);
	execv("/proc/self/exe", argv);
}

/* Answers LAUNCHER_TEST, on standard output. */
static int
test_file(void)
{
	g_autoptr(GError) err = NULL;
	g_autoptr(json_t) sections = sections_read(self.file, &err);
	struct launch_reply reply = { 0 };

	g_strlcpy(reply.subject, self.file, sizeof reply.subject);
	g_strlcpy(reply.error, err ? err->message : "", sizeof reply.error);
	send_reply(STDOUT_FILENO, &reply);
	return EXIT_SUCCESS;
}

static void
start_run(int connection, struct run_plan *plan)
{
	struct launch_request *request = &plan->request;

	if (request->op < 0 || request->op >= (int)G_N_ELEMENTS(kinds) ||
	    plan->fds->len <= STDERR_FILENO) {
		refuse(connection, false, "the launcher does not understand the request");
		return;
	}
	request->name[sizeof request->name - 1] = '\0';
	request->token[sizeof request->token - 1] = '\0';
	request->token[strspn(request->token, "0123456789abcdef")] = '\0';
	plan->section =
	    json_object_get(json_object_get(self.sections, kinds[request->op]), request->name);
	if (plan->section)
		root_keeper_run(connection, plan);
	else
		refuse(connection, false, "%s has no [%s %s] with a user; reload Drover", self.file,
		    kinds[request->op], request->name);
}

static void
serve_in_child(int connection, struct run_plan *plan)
{
	pid_t pid = fork();

	if (pid < 0)
		refuse(connection, true, "cannot start a process: %s", g_strerror(errno));
	if (pid != 0)
		return;
	for (int fd = LAUNCHER_LISTENING_FD; fd < LAUNCHER_FDS_END; fd++)
		close(fd);
	if (plan->request.op != LAUNCHER_TEST)
		start_run(connection, plan);
	else if (dup2(connection, STDOUT_FILENO) >= 0)
		exec_self("--test");
	_exit(EXIT_SUCCESS);
}

static bool
may_call(int connection)
{
	struct ucred who;
	socklen_t size = sizeof who;

	return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &who, &size) == 0 &&
	    (who.uid == 0 || who.uid == strtoul(self.caller, NULL, 10));
}

static void
accept_request(void)
{
	int connection = accept4(LAUNCHER_LISTENING_FD, NULL, NULL, SOCK_CLOEXEC);
	g_autoptr(GArray) fds = g_array_new(false, false, sizeof(int));
	struct run_plan plan = { self.dir, .fds = fds };

	if (connection < 0) {
		g_usleep(ACCEPT_PAUSE_US);
		return;
	}
	if (may_call(connection) &&
	    launch_receive(
		connection, &plan.request, sizeof plan.request, fds, REQUEST_TIMEOUT_MS)) {
		if (plan.request.op == LAUNCHER_RELOAD)
			exec_self("--serve");
		else
			serve_in_child(connection, &plan);
	}
	for (guint i = 0; i < fds->len; i++)
		close(g_array_index(fds, int, i));
	close(connection);
}

static pid_t dead_keeper;

static bool
kill_its_session(void)
{
	g_autoptr(GArray) all = proc_list();
	bool found_none = all != NULL;

	for (guint i = 0; all && i < all->len; i++) {
		const struct proc *p = &g_array_index(all, struct proc, i);

		if (p->session == dead_keeper && !p->dead && proc_kill(p, SIGKILL))
			found_none = false;
	}
	return found_none;
}

/*
 * If a root keeper was killed, this ends its run.  Until it is reaped, its session keeps its pid.
 */
static void
reap_children(int signals)
{
	struct signalfd_siginfo pending;
	struct proc p;

	(void)!read(signals, &pending, sizeof pending);
	for (;;) {
		siginfo_t info = { 0 };

		if (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) < 0 || info.si_pid == 0)
			return;
		if (info.si_code != CLD_EXITED && proc_read(info.si_pid, &p) &&
		    strcmp(p.name, LAUNCHER_NAME) == 0) {
			dead_keeper = p.pid;
			proctree_wait_until(kill_its_session);
		}
		waitpid(info.si_pid, NULL, 0);
	}
}

static int
open_signals(void)
{
	sigset_t set;

	/* It ends with its supervisor, and a root keeper with its caller, and not at a signal. */
	sigfillset(&set);
	sigprocmask(SIG_SETMASK, &set, NULL);
	sigemptyset(&set);
	sigaddset(&set, SIGCHLD);
	return signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
}

static int
serve(void)
{
	struct pollfd fds[] = { { LAUNCHER_SUPERVISOR_FD, POLLIN }, { open_signals(), POLLIN },
		{ LAUNCHER_LISTENING_FD, POLLIN } };

	proctree_contain();
	self.sections = sections_read(self.file, NULL);
	if (self.sections && json_object_size(self.sections) == 0)
		return EXIT_SUCCESS;
	if (self.sections)
		sections_save(LAUNCHER_SECTIONS_FD, self.sections);
	else
		self.sections = sections_load(LAUNCHER_SECTIONS_FD);
	while (poll(fds, G_N_ELEMENTS(fds), -1) < 0 || !fds[0].revents) {
		if (fds[1].revents)
			reap_children(fds[1].fd);
		if (fds[2].revents)
			accept_request();
	}
	return EXIT_SUCCESS;
}

/* The supervisor runs this, without root, in place of a worker of a pool that has a user. */
static int
stand_in_for_worker(const char *dir, const char *pool, const char *concurrency)
{
	struct launch_request request = { LAUNCH_POOL, (int)strtol(concurrency, NULL, 10) };

	prctl(PR_SET_NAME, "drover-stand-in");
	g_strlcpy(request.name, pool, sizeof request.name);
	launch_stand_in(dir, &request, -1);
}

int
main(int argc, char **argv)
{
	const char *mode = argc == 5 ? argv[1] : "";

	if (strcmp(mode, "--pool") == 0)
		return stand_in_for_worker(argv[2], argv[3], argv[4]);
	if (strcmp(mode, "--serve") != 0 && strcmp(mode, "--test") != 0) {
		fputs(LAUNCHER_NAME " is started by the supervisor; see drover-launcher(8)\n",
		    stderr);
		return 2;
	}
	self.program = argv[0];
	self.dir = argv[2];
	self.file = argv[3];
	self.caller = argv[4];
	prctl(PR_SET_NAME, LAUNCHER_NAME);
	return strcmp(mode, "--test") == 0 ? test_file() : serve();
}
