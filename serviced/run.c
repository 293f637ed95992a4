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

static void
close_cgroup(void)
{
	struct usage usage = { 0 };
	struct cgroup_report reached = cgroup_read(keeper.cgroup, &usage);

	if (reached.out_of_memory)
		keeper_set_error(
		    "was killed because its processes together went over total_memory");
	else if (reached.out_of_processes)
		output_note("was refused a process, because of max_processes");
	g_clear_pointer(&keeper.cgroup, cgroup_free);
}

void
run_end(void)
{
	if (keeper.cgroup)
		close_cgroup();
	keeper.run.last_output = output_finish();
	if (keeper.run.error && keeper.config)
		output_note(keeper.run.error);
	keeper.run.duration = steady_now() - keeper.run.began;
	keeper.run.ended = keeper.run_changed = true;
}

void
run_signal(int sig)
{
	if (keeper.launched)
		launched_signal(keeper.launched, LAUNCH_SIGNAL, sig);
	else if (main_is_alive)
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
	if (keeper.config->stop_group && keeper.launched) {
		launched_signal(keeper.launched, LAUNCH_SIGNAL_ALL, keeper.config->stop_signal);
	} else if (keeper.config->stop_group) {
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
end_launched(void)
{
	const struct launch_reply *report = &keeper.launched->report;

	launched_end(keeper.launched);
	note_exit(keeper.run.pid, report->status);
	if (*report->error)
		keeper_set_error("could not be started: %s", report->error);
	g_clear_pointer(&keeper.launched, g_free);
}

static void
kill_main_process(void)
{
	struct proc p = { .pid = keeper.run.pid, .parent = getpid() };
	int status;

	proc_read(p.pid, &p);
	proctree_signal_group(p.pid, SIGKILL);
	proctree_kill(&p);
	if (waitpid(p.pid, &status, 0) > 0)
		note_exit(p.pid, status);
}

void
run_kill_and_end(void)
{
	health_stop();
	if (keeper.launched)
		end_launched();
	else if (main_is_alive)
		kill_main_process();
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
		run_kill_and_end();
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
	run_kill_and_end();
	return NEVER;
}
