/* The stop command.  It returns only when the supervisor's process has exited. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "ctl/common/ctl.h"
#include "ctl/common/interrupt.h"
#include "ctl/common/keepers.h"
#include "ctl/common/supervisor.h"
#include "ctl/ui/output.h"
#include "lib/os/proc.h"
#include "proto/client_conn.h"

static const struct field stop_options[] = {
	{ "drain", FIELD_TEXT, "D|forever",
	    "how long running jobs may continue (default: the setting)" },
	{ 0 },
};

static json_t *
stop_request(const struct ctl *ctl, GError **err)
{
	const char *drain = get_str(ctl->options, "drain");
	int64_t ms;

	if (!drain)
		return json_object();
	if (g_ascii_strcasecmp(drain, "forever") == 0)
		return json_pack("{sb}", "forever", true);
	if (duration_parse(drain, &ms, err))
		return json_pack("{sI}", "drain_ms", (json_int_t)ms);
	g_prefix_error(err, "--drain: ");
	return NULL;
}

/* A pidfd for whoever holds the directory, or -1. */
static int
open_supervisor_pidfd(const struct ctl *ctl, pid_t pid)
{
	struct proc holder;
	int fd = pid > 0 && proc_read(pid, &holder) ? proc_open(pid, holder.start) : -1;

	if (fd >= 0 && supervisor_pid(ctl) != pid) {
		close(fd);
		return -1;
	}
	return fd;
}

static bool
drains_at_once(const struct ctl *ctl)
{
	const char *drain = get_str(ctl->options, "drain");
	int64_t ms;

	return drain && duration_parse(drain, &ms, NULL) && ms == 0;
}

/* Returns whether there were any. */
static bool
note_running_jobs(struct ctl *ctl, const json_t *status)
{
	g_autofree char *self = ctl_command_prefix(ctl);
	int running = 0;
	json_t *w;
	size_t i;

	json_array_foreach (json_object_get(status, "workers"), i, w)
		running += (int)get_int(w, "running_jobs", 0);
	if (running > 0 && isatty(STDERR_FILENO) && !drains_at_once(ctl))
		print_note(
		    "waiting for %d running job%s; to interrupt them now: %s stop --drain 0s",
		    running, plural(running), self);
	return running > 0 && !drains_at_once(ctl);
}

struct patience {
	int64_t until; /* steady; INT64_MAX once the user has been told */
	bool store_ok;
};

/* The client calls this every few seconds while it waits.  It never interrupts. */
static bool
note_slow_stop(void *arg)
{
	struct patience *p = arg;

	if (steady_now() < p->until || !isatty(STDERR_FILENO))
		return false;
	p->until = INT64_MAX;
	print_note("waiting for %s",
	    p->store_ok ? "workers and services to exit, within their kill grace" :
			  "the store, which is away, to take the last results; that is given up "
			  "after a while");
	return false;
}

/*
 * Sends the stop request.  The supervisor replies, or just disconnects, when its workers are gone;
 * or at once if we are one of the processes that it must wait for.
 */
static bool
ask_to_stop(struct ctl *ctl, const json_t *request, int pidfd, bool *may_wait, GError **err)
{
	g_autoptr(GError) why = NULL;
	g_autoptr(json_t) status = supervisor_status(ctl, &why);

	if (status) {
		struct patience patience = {
			note_running_jobs(ctl, status) ? INT64_MAX : steady_now() + SECOND,
			get_bool(json_object_get(status, "store"), "ok"),
		};

		ctl->client.conn->interrupted = note_slow_stop;
		ctl->client.conn->arg = &patience;

		g_autoptr(json_t) reply = client_query(&ctl->client, "stop", request, &why);

		*may_wait = !get_bool(reply, "stopping");
		client_disconnect(&ctl->client);
	}
	if (why && !g_error_matches(why, DROVER_ERROR, ERR_NOT_RUNNING)) {
		g_propagate_error(err, g_steal_pointer(&why));
		return false;
	}
	/* If it runs but cannot be reached, its socket was removed.  Signal it instead. */
	if (why && pidfd >= 0 && !proc_signal(pidfd, SIGTERM) && errno == EPERM)
		return fail(err, ERR_FORBIDDEN, "only the supervisor's user and root may stop it");
	return true;
}

static void
show_stopped(struct ctl *ctl, const json_t *result)
{
	if (!get_bool(result, "stopped"))
		print_line("stopping; not waiting for that, since Drover runs this command");
	else
		print_line(
		    get_bool(result, "was_running") ? "stopped" : "not running in %s", ctl->dir);
}

static bool
run_stop(struct ctl *ctl, GError **err)
{
	g_autoptr(json_t) request = stop_request(ctl, err);

	if (!request)
		return false;

	pid_t pid = supervisor_pid(ctl);
	bool running = pid != 0 || client_connect(&ctl->client, NULL);
	struct pollfd exit = { open_supervisor_pidfd(ctl, pid), POLLIN };
	bool may_wait = true;
	bool asked = ask_to_stop(ctl, request, exit.fd, &may_wait, err);

	if (exit.fd >= 0) {
		while (asked && may_wait && poll(&exit, 1, -1) < 0 && errno == EINTR)
			continue;
		close(exit.fd);
	}
	if (!asked)
		return false;
	/* There is no pidfd for a supervisor in another pid namespace, so watch its lock. */
	while (may_wait && pid != 0 && supervisor_pid(ctl) == pid)
		sleep_unless_interrupted(10);

	int left = running ? 0 : keepers_stop_all(ctl->dir);

	if (left > 0)
		print_note("stopped %d instance%s of services that the last supervisor had left",
		    left, plural(left));
	return show_result(
	    ctl, json_pack("{sb sb}", "stopped", may_wait, "was_running", running), show_stopped);
}

const struct command cmd_stop = {
	.name = "stop",
	.group = GROUP_SUPERVISOR,
	.summary = "stop the supervisor and its workers",
	.details =
	    "No job starts from now on. Those that still run after the drain time are "
	    "interrupted, and run again after the next start. Returns when all processes are "
	    "gone; a second stop can shorten the drain.",
	.example = "droverctl stop --drain 5m",
	.options = FIELD_TABLES(stop_options),
	.run = run_stop,
};
