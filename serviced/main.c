/*
 * drover-serviced: the keeper of one instance of a service.
 *
 * Design.  The supervisor decides when an instance runs, and the keeper does all the rest.  It
 * starts the command, holds its pipes and its listening sockets, writes its log, runs its checks
 * and stops it.  So whatever may block, such as a user's path or a name look-up, blocks only here.
 * It is a single thread around poll(2), and sleeps while the service is silent.  There may be
 * hundreds, so it loads no library that it can do without and holds no buffer while it is idle.
 * The same keeper starts the service again after a crash, which is quicker than a new one.
 * A service with a user is started and signalled through the launcher (proto/launch.h).
 *
 * Guarantees.
 * - It needs no supervisor and no lease.  When its connection ends it carries on, and the next
 *   supervisor finds it by its socket in run/services.
 * - It is a subreaper, so every process that the service starts stays below it.  It reports the end
 *   of a run only when the last of them is gone.
 * - It keeps that report, and the sockets, until a supervisor tells it what to do next.
 */
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/os/proctree.h"
#include "proto/files/log_file.h"
#include "serviced/health.h"
#include "serviced/keeper.h"
#include "serviced/leftovers.h"
#include "serviced/link.h"
#include "serviced/log_writer.h"
#include "serviced/output.h"
#include "serviced/run.h"

static bool exit_when_ended;

static void
on_define(const json_t *body)
{
	keeper_define(json_object_get(body, "section"));
	if (!keeper.run.ended)
		output_open_log(NULL);
}

static void
on_run(const json_t *body)
{
	if (!keeper.run.ended || exit_when_ended)
		return;
	run_begin(get_int(body, "number", 0), get_str(body, "launch"));
	run_start();
}

static void
on_clean_up(const json_t *body)
{
	if (!keeper.run.ended)
		return;
	run_begin(get_int(body, "number", 0), NULL);
	leftovers_kill((pid_t)get_int(body, "pid", 0), get_int(body, "start", 0));
	run_end();
}

static void
on_stop(const json_t *body)
{
	/* If it has ended or failed already, that stays a crash. */
	if (!keeper.run.ended && !keeper.run.error)
		keeper.run.stop_requested = keeper.run_changed = true;
	run_stop();
}

static void
on_signal_request(const json_t *body)
{
	run_signal((int)get_int(body, "number", 0));
}

static void
on_check_socket(const json_t *body)
{
	link_check_socket();
}

static void
on_exit_request(const json_t *body)
{
	exit_when_ended = true;
}

static const struct {
	const char *method;
	void (*handle)(const json_t *body);
} handlers[] = {
	{ "define", on_define },
	{ "run", on_run },
	{ "clean_up", on_clean_up },
	{ "stop", on_stop },
	{ "signal", on_signal_request },
	{ "check_socket", on_check_socket },
	{ "exit", on_exit_request },
};

static void
read_messages(void)
{
	for (struct message msg; link_receive(&msg); message_clear(&msg))
		for (size_t i = 0; i < G_N_ELEMENTS(handlers); i++)
			if (strcmp(msg.method, handlers[i].method) == 0)
				handlers[i].handle(msg.body);
}

static int
open_signals(void)
{
	sigset_t set;

	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	sigemptyset(&set);
	sigaddset(&set, SIGCHLD);
	sigaddset(&set, SIGTERM);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGHUP);
	sigprocmask(SIG_BLOCK, &set, NULL);
	return signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
}

/* TERM stops the service properly, as when the machine shuts down with no supervisor running. */
static void
read_signals(int fd)
{
	struct signalfd_siginfo info;

	while (read(fd, &info, sizeof info) == sizeof info) {
		if (info.ssi_signo == SIGCHLD) {
			run_reap();
		} else if (info.ssi_signo != SIGHUP) {
			exit_when_ended = true;
			run_stop();
		}
	}
}

static void
wait_and_handle(int signals, int64_t until)
{
	struct pollfd fds[] = { { output_fd(0), POLLIN }, { output_fd(1), POLLIN },
		{ health_notify_fd(), POLLIN }, { signals, POLLIN }, { link_fd(), POLLIN },
		{ link_listening_fd(), POLLIN },
		{ keeper.launched ? keeper.launched->fd : -1, POLLIN } };
	int64_t wait = until - steady_now();

	poll(fds, G_N_ELEMENTS(fds), until == NEVER ? -1 : (int)CLAMP(wait, 0, DAY));
	for (int stream = 0; stream < STREAMS; stream++)
		if (fds[stream].revents)
			output_read(stream);
	if (fds[2].revents)
		health_read_notify();
	if (fds[6].revents)
		run_kill_and_end();
	if (fds[3].revents)
		read_signals(signals);
	if (fds[4].revents)
		read_messages();
	if (fds[5].revents)
		link_accept();
}

/* Does what is due, and returns when to call it again. */
static int64_t
tick(void)
{
	int64_t run_due = run_tick(), output_due = output_tick(), link_due = link_tick();

	return MIN(run_due, MIN(output_due, link_due));
}

static void
serve(int signals)
{
	for (;;) {
		if (link_was_replaced()) {
			exit_when_ended = true;
			run_stop();
		}
		int64_t due = tick();

		if (keeper.run.ended && (exit_when_ended || link_is_abandoned()))
			return;
		wait_and_handle(signals, due);
	}
}

int
main(int argc, char **argv)
{
	if (argc == 5 && strcmp(argv[1], LOG_WRITER_OPTION) == 0)
		return log_writer_main(argv + 2);
	if (argc != 4 || !link_is_socket()) {
		fputs("drover-serviced is started by drover-supervisord; see droverctl help "
		      "service\n",
		    stderr);
		return 2;
	}
	keeper.dir = argv[1];
	keeper.name = argv[2];
	keeper.instance = (int)strtol(argv[3], NULL, 10);
	keeper.sockets = socket_table_new();
	keeper.run.keeper_pid = getpid();
	umask(027);
	proctree_contain();
	int signals = open_signals();
	link_open();
	serve(signals);
	return 0;
}
