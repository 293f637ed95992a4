/*
 * drover-workerd runs the jobs that a supervisor sends it.  When its argv[0] is KEEPER_NAME, the
 * same program is a keeper instead (see keeper.c), and with COURIER_OPTION it is a courier.
 */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/os/cgroup.h"
#include "lib/os/proctree.h"
#include "proto/courier.h"
#include "proto/files/keeper_record.h"
#include "workerd/attempt.h"
#include "workerd/courier.h"
#include "workerd/descriptors.h"
#include "workerd/keeper.h"
#include "workerd/kinds.h"
#include "workerd/lease.h"
#include "workerd/link.h"
#include "workerd/options.h"
#include "workerd/worker.h"

/* Closes stray descriptors, opens missing standard ones, and resets the signal mask. */
static void
reset_inherited_state(void)
{
	sigset_t none;

	closefrom(STDERR_FILENO + 1);
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			(void)!open("/dev/null", O_RDWR);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
}

static struct event_base *
loop_new(void)
{
	struct event_config *config = event_config_new();

	event_config_set_flag(config, EVENT_BASE_FLAG_PRECISE_TIMER);

	struct event_base *base = event_base_new_with_config(config);

	event_config_free(config);
	return base;
}

/* The first TERM or INT drains the worker.  A second one also interrupts its running jobs. */
static void
on_stop_signal(evutil_socket_t sig, short what, void *arg)
{
	static bool signalled_before;

	if (signalled_before && attempts_running() == 0) {
		worker_exit(EXIT_SUCCESS); /* it was only waiting for the supervisor's answer */
	} else if (signalled_before) {
		worker_log("told again to stop; interrupting the running jobs");
		attempts_stop_all(OUTCOME_INTERRUPTED, false);
	} else if (attempts_running() > 0) {
		worker_log("stopping once the running jobs end; signal again to interrupt them");
	}
	signalled_before = true;
	link_drain();
}

static void
run_event_loop(void)
{
	struct event *term = evsignal_new(worker.base, SIGTERM, on_stop_signal, NULL);
	struct event *interrupt = evsignal_new(worker.base, SIGINT, on_stop_signal, NULL);

	evsignal_add(term, NULL);
	evsignal_add(interrupt, NULL);
	attempts_init(link_report_result, link_heartbeat_now);
	link_init();
	event_base_dispatch(worker.base);
	link_free();
	attempts_free();
	kinds_free();
	event_free(term);
	event_free(interrupt);
}

int
main(int argc, char **argv)
{
	if (argc == 2 && strcmp(argv[0], KEEPER_NAME) == 0)
		return keeper_main(argv[1]);
	if (argc >= 4 && strcmp(argv[1], COURIER_OPTION) == 0)
		return courier_main(argv + 2);

	reset_inherited_state();
	if (!options_read(argv))
		return worker.exit_status;
	worker_follow_log();
	descriptors_init();
	if (!worker.supervised)
		cgroup_adopt();
	if (proctree_contain() && lease_create() && (worker.base = loop_new()) != NULL) {
		run_event_loop();
		event_base_free(worker.base);
	} else {
		worker_log("cannot start: %s", g_strerror(errno));
		worker.exit_status = EXIT_FAILURE;
	}
	g_free(worker.dir);
	json_decref(worker.queues);
	return worker.exit_status;
}
