#include "supervisord/launcher/root_keeper.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/os/proctree.h"
#include "lib/os/socket.h"
#include "proto/files/keeper_record.h"

struct run {
	int connection;
	int link; /* to the first process, until its exec */
	struct launch_reply reply;
	bool first_exited;
	bool stopping; /* all have been signalled, so the others may outlive the first */
};

void
send_reply(int connection, const struct launch_reply *reply)
{
	socket_send(connection, reply, sizeof *reply, NULL, 0);
}

static bool
fork_first_process(struct run *run, const struct run_plan *plan)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0 ||
	    (run->reply.pid = fork()) < 0)
		return false;
	if (run->reply.pid == 0) {
		close(ends[0]);
		child_exec(plan, ends[1]);
	}
	setpgid(run->reply.pid, run->reply.pid);
	close(ends[1]);
	run->link = ends[0];
	for (guint i = 0; i < plan->fds->len; i++)
		close(g_array_index(plan->fds, int, i));
	return true;
}

/* Returns false at the end of the connection. */
static bool
handle_request(struct run *run)
{
	struct launch_request request;

	if (!launch_receive(run->connection, &request, sizeof request, NULL, 0))
		return false;
	if (request.op == LAUNCH_GO)
		send(run->link, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
	/* Once the first process has been reaped, its pid may be anyone's. */
	if (request.op == LAUNCH_SIGNAL && !run->first_exited)
		kill(run->reply.pid, request.number);
	if (request.op == LAUNCH_SIGNAL_ALL) {
		run->stopping = true;
		proctree_terminate_with(run->first_exited ? 0 : run->reply.pid, request.number);
	}
	return true;
}

/* Returns false if no child is left. */
static bool
reap_children(struct run *run, int signals)
{
	struct signalfd_siginfo info;
	int status;
	pid_t pid;

	(void)!read(signals, &info, sizeof info);
	while ((pid = proctree_reap(&status)) > 0) {
		if (pid == run->reply.pid && !run->first_exited) {
			run->first_exited = true;
			run->reply.status = status;
		}
	}
	return pid == 0;
}

/* Returns when it is time to kill whatever is left. */
static void
watch(struct run *run)
{
	sigset_t child;

	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);

	struct pollfd fds[] = { { signalfd(-1, &child, SFD_NONBLOCK), POLLIN },
		{ run->connection, POLLIN } };

	for (;;) {
		poll(fds, G_N_ELEMENTS(fds), -1);
		if (fds[0].revents &&
		    (!reap_children(run, fds[0].fd) || (run->first_exited && !run->stopping)))
			return;
		if (fds[1].revents && !handle_request(run))
			return;
	}
}

static void
end_run(struct run *run, bool may_leave_running)
{
	if (!run->first_exited) {
		proctree_signal_group(run->reply.pid, SIGKILL);
		run->reply.status = W_EXITCODE(0, SIGKILL);
	}
	run->reply.left_running = may_leave_running && run->first_exited && !run->stopping;
	if (run->reply.left_running)
		prctl(PR_SET_NAME, RETIRED_KEEPER_NAME);
	else
		proctree_kill_and_reap();
	run->reply.usage = proctree_take_usage();
	recv(run->link, run->reply.error, sizeof run->reply.error - 1, MSG_DONTWAIT);
}

void
root_keeper_run(int connection, const struct run_plan *plan)
{
	struct run run = { connection, .reply.keeper = getpid() };

	g_strlcpy(run.reply.subject, get_str(plan->section, "user"), sizeof run.reply.subject);
	if (setsid() > 0 && proctree_contain() && fork_first_process(&run, plan)) {
		send_reply(connection, &run.reply);
		watch(&run);
		end_run(&run, get_bool(plan->section, "leave_running"));
	} else {
		run.reply.temporary = true;
		g_snprintf(run.reply.error, sizeof run.reply.error, "cannot start a process: %s",
		    g_strerror(errno));
	}
	send_reply(connection, &run.reply);
	/* What was left running is spared for as long as it is below us. */
	while (run.reply.left_running && waitpid(-1, NULL, __WALL) > 0)
		continue;
}
