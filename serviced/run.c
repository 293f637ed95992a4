#include "serviced/run.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/os/proctree.h"
#include "serviced/child.h"
#include "serviced/health.h"
#include "serviced/keeper.h"
#include "serviced/output.h"

static bool main_is_alive;
static int64_t kill_at = NEVER;

static pid_t
start_main_process(GError **err)
{
	g_autofree char *notify_socket = NULL;

	if (!keeper.config || keeper.config_error) {
		fail(err, ERR_INVALID, "%s",
		    keeper.config_error ? keeper.config_error : "it has no settings");
		return -1;
	}
	if (keeper.config->probe == PROBE_NOTIFY && !(notify_socket = health_open_notify(err)))
		return -1;
	if (!output_open_log(err) || !child_prepare(notify_socket, err))
		return -1;
	return child_start_service(err);
}

void
run_begin(int64_t number, const char *launch)
{
	char *log_error = g_steal_pointer(&keeper.run.log_error); /* the log outlasts a run */

	run_state_clear(&keeper.run);
	keeper.run = (struct run_state){ .keeper_pid = getpid(),
		.number = number,
		.launch = g_strdup(launch),
		.started_at = wall_now(),
		.began = steady_now(),
		.status = NO_STATUS,
		.log_error = log_error };
	health_reset();
}

void
run_start(void)
{
	g_autoptr(GError) err = NULL;
	pid_t pid = start_main_process(&err);
	if (pid < 0) {
		keeper_set_error("could not be started: %s", err->message);
		run_end();
		return;
	}
	keeper.run.pid = pid;
	main_is_alive = keeper.run_changed = true;
}

void
run_end(void)
{
	keeper.run.last_output = output_finish();
	if (keeper.run.error && keeper.config)
		output_note(keeper.run.error);
	keeper.run.duration = steady_now() - keeper.run.began;
	keeper.run.ended = keeper.run_changed = true;
}

void
run_signal(int sig)
{
	if (main_is_alive)
		kill(keeper.run.pid, sig);
}

void
run_stop(void)
{
	if (!main_is_alive || keeper.run.stopping)
		return;
	keeper.run.stopping = keeper.run_changed = true;
	kill_at = steady_now() + keeper.config->stop_timeout;
	health_stop();
	if (keeper.config->stop_group) {
		proctree_terminate_with(keeper.run.pid, keeper.config->stop_signal);
	} else {
		run_signal(keeper.config->stop_signal);
		run_signal(SIGCONT);
	}
}

static void
note_exit(pid_t pid, int status)
{
	if (main_is_alive && pid == keeper.run.pid) {
		main_is_alive = false;
		keeper.run.status = status;
	} else {
		health_reaped(pid, status);
	}
}

static void
kill_all_and_end(void)
{
	int status;

	health_stop();
	if (main_is_alive) {
		proctree_signal_group(keeper.run.pid, SIGKILL);
		run_signal(SIGKILL);
		if (waitpid(keeper.run.pid, &status, 0) > 0)
			note_exit(keeper.run.pid, status);
	}
	proctree_kill_and_reap();
	run_end();
}

/*
 * When the main process is gone, the rest are killed at once.  The exception is a stop_group: they
 * have had the stop signal too, and get the rest of the time.
 */
void
run_reap(void)
{
	int status;
	pid_t pid;

	while ((pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0)
		note_exit(pid, status);
	if (main_is_alive || keeper.run.ended || !keeper.run.pid)
		return;
	if (pid < 0 || !keeper.run.stopping || !keeper.config->stop_group)
		kill_all_and_end();
}

int64_t
run_tick(void)
{
	if (keeper.run.ended || !keeper.run.pid)
		return NEVER;
	if (!keeper.run.stopping) {
		int64_t next = health_tick();

		if (!keeper.run.error)
			return next;
		run_stop();
	}
	if (steady_now() < kill_at)
		return kill_at;
	output_note("did not stop in time (stop_timeout), and is killed");
	kill_all_and_end();
	return NEVER;
}
