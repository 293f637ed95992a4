#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/timer.h"
#include "lib/os/sd_notify.h"
#include "proto/files/auditlog.h"
#include "proto/files/dir.h"
#include "proto/settings.h"
#include "supervisord/audit/audit.h"
#include "supervisord/base/log.h"
#include "supervisord/control/connection.h"
#include "supervisord/control/exporter.h"
#include "supervisord/control/listener.h"
#include "supervisord/cron/cron.h"
#include "supervisord/dispatch/queue.h"
#include "supervisord/pool/pools.h"
#include "supervisord/reload.h"
#include "supervisord/restart.h"
#include "supervisord/supervisor.h"

#define FOREVER (-1)
#define PATIENCE (15 * SECOND) /* with a store that hangs, or a process that outlives KILL */

struct supervisor supervisor;

static GSList *stoppers; /* requests that are answered last of all */
static struct event *impatience;
static bool drained, winding_up;

void
supervisor_answer(struct request *req, json_t *result, const GError *error)
{
	if (req) {
		req->answer(req, result, error);
		return;
	}
	if (error)
		log_error("%s", error->message);
	json_decref(result);
}

bool
supervisor_is_serving(GError **err)
{
	if (supervisor.phase == PHASE_SERVING)
		return true;
	return fail(err, ERR_WRONG_STATE, "the supervisor is %s; try again when it has finished",
	    supervisor.phase == PHASE_RESTARTING ? "restarting" : "stopping");
}

static void
end_loop(void)
{
	event_base_loopexit(supervisor.base, NULL);
}

void
supervisor_wind_up(void)
{
	if (winding_up)
		return;
	winding_up = true;
	cron_stop();
	pools_hold();
	listener_stop();
	connections_hold();
	timer_set(impatience, PATIENCE);
	queue_quiesce(end_loop);
}

static void
on_impatience(evutil_socket_t fd, short what, void *arg)
{
	log_warn("no longer waiting for %s",
	    winding_up ? "the store" : "a worker's processes, which outlive KILL");
	if (winding_up)
		end_loop();
	supervisor_wind_up();
}

static void
on_drained(void)
{
	if (drained)
		return;
	drained = true;
	timer_set(impatience, get_int(supervisor.config.settings, "kill_grace_ms", 0) + PATIENCE);
	pools_stop(supervisor_wind_up);
}

static void
stop(int64_t drain, const char *reason, const struct peer *who)
{
	if (supervisor.phase == PHASE_SERVING) {
		supervisor.phase = PHASE_STOPPING;
		log_info("stopping (%s)", reason);
		audit(AUDIT_SUPERVISOR, "shutting_down", who,
		    A_FIELDS(
			A_STR("reason", reason), A_INT_IF(drain != FOREVER, "drain_ms", drain)));
		notify("STOPPING=1");
		cron_stop();
		pools_hold();
	}
	/* Too late for this program; the next one finds the signal waiting. */
	if (supervisor.phase == PHASE_RESTARTING)
		restart_then_stop();
	else if (!drained)
		queue_drain(drain, on_drained);
}

static int64_t
usual_drain(void)
{
	return get_int(supervisor.config.settings, "drain_ms", 0);
}

void
supervisor_stop(struct request *req)
{
	int64_t drain = get_int(req->args, "drain_ms", usual_drain());

	stoppers = g_slist_prepend(stoppers, req);
	stop(get_bool(req->args, "forever") ? FOREVER : drain, "stop", req->peer);
}

static void
give_up(void)
{
	supervisor.gave_up = true;
	stop(usual_drain(), "max-crashes", NULL);
}

/* Orphans come to us too: as a subreaper, and in a container as pid 1. */
static void
reap(void)
{
	int status;

	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0;)
		if (!pools_reaped(pid, status))
			restart_reaped(pid, status);
}

void
supervisor_signals(sigset_t *set)
{
	static const int signals[] = { SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGUSR2 };

	sigemptyset(set);
	for (size_t i = 0; i < G_N_ELEMENTS(signals); i++)
		sigaddset(set, signals[i]);
}

static void
on_signal(evutil_socket_t fd, short what, void *arg)
{
	struct signalfd_siginfo info;

	if (read(fd, &info, sizeof info) != sizeof info)
		return;
	switch (info.ssi_signo) {
	case SIGCHLD:
		reap();
		break;
	case SIGTERM:
		stop(usual_drain(), "SIGTERM", NULL);
		break;
	case SIGINT: /* a second Ctrl-C means now */
		stop(supervisor.phase == PHASE_STOPPING ? 0 : usual_drain(), "SIGINT", NULL);
		break;
	case SIGHUP:
		supervisor_reload(NULL);
		break;
	case SIGUSR2:
		supervisor_restart(NULL);
		break;
	default:
		break;
	}
}

static void
announce(void)
{
	const json_t *settings = supervisor.config.settings;

	supervisor.started_at = wall_now();
	log_info("Drover %s serves %s, as pid %d", PACKAGE_VERSION, supervisor.dir, getpid());
	audit(AUDIT_SUPERVISOR, "started", NULL,
	    A_FIELDS(A_STR("version", PACKAGE_VERSION), A_BOOL("restart", supervisor.restarted),
		A_STR("store", get_str(settings, "database") ? "postgresql" : "sqlite"),
		A_INT("concurrency", get_int(settings, "concurrency", 0)),
		A_INT("max_crashes", get_int(settings, "max_crashes", 0))));
	notify("READY=1");
	log_report_ready();
}

static void
serve(void)
{
	struct event_base *base = supervisor.base;
	struct event *watchdog = notify_watchdog(base);
	sigset_t set;

	supervisor_signals(&set);

	int fd = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
	struct event *signals = event_new(base, fd, EV_READ | EV_PERSIST, on_signal, NULL);

	event_add(signals, NULL);
	impatience = evtimer_new(base, on_impatience, NULL);
	announce();
	reap();
	cron_start(base);
	connections_init(base);
	listener_start(base, supervisor.socket_fd);
	for (guint i = 0; i < supervisor.clients->len; i++)
		connection_resume(&g_array_index(supervisor.clients, struct spared, i));
	g_array_set_size(supervisor.clients, 0);
	event_base_dispatch(base);
	if (watchdog)
		event_free(watchdog);
	event_free(impatience);
	event_free(signals);
	close(fd);
}

static int
close_down(void)
{
	bool again = supervisor.phase == PHASE_RESTARTING;
	int status = supervisor.gave_up ? EXIT_CRASHES : EXIT_STOPPED;

	supervisor.phase = PHASE_CLOSED;
	restart_close(again);
	for (; stoppers; stoppers = g_slist_delete_link(stoppers, stoppers))
		supervisor_answer(stoppers->data,
		    json_pack("{sb si}", "stopped", true, "supervisor_pid", getpid()), NULL);
	connections_close(again ? supervisor.clients : NULL);
	queue_close();
	if (again)
		return RUN_AGAIN;
	log_info("stopped");
	audit(AUDIT_SUPERVISOR, "stopped", NULL, A_FIELDS(A_INT("exit_code", status)));
	return status;
}

static bool
start(const char *workerd, GError **err)
{
	struct queue_config q = queue_config(&supervisor.config);

	pools_remember(auditlog_crashes(supervisor.dir));
	pools_init(supervisor.base, supervisor.dir, workerd, &supervisor.config, give_up);
	if (!apply_listen_settings(&supervisor.config, err)) {
		/* Jobs may be running, and they matter more. */
		if (!supervisor.restarted)
			return false;
		log_error("%s", (*err)->message);
		g_clear_error(err);
	}
	return queue_start(supervisor.base, &q, err);
}

int
supervisor_run(void)
{
	struct event_config *options = event_config_new();
	g_autofree char *folder = dir_of_programs();
	g_autofree char *workerd = g_build_filename(folder, "drover-workerd", NULL);
	g_autoptr(GError) err = NULL;
	int status = EXIT_SETTINGS;

	event_config_set_flag(options, EVENT_BASE_FLAG_PRECISE_TIMER);
	supervisor.base = event_base_new_with_config(options);
	event_config_free(options);
	if (!supervisor.base) {
		log_error("cannot make an event loop; raise ulimit -n");
		return status;
	}
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	audit_init(supervisor.dir, get_str(supervisor.config.settings, "host_name"));
	if (start(workerd, &err)) {
		serve();
		status = close_down();
	} else {
		log_error("%s", err->message);
	}
	exporter_listen(supervisor.base, NULL, NULL);
	pools_free();
	audit_close();
	event_base_free(supervisor.base);
	return status;
}
