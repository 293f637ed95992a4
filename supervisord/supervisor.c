#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/os/cgroup.h"
#include "lib/os/proctree.h"
#include "lib/os/sd_notify.h"
#include "proto/files/dir.h"
#include "proto/settings.h"
#include "supervisord/alert/alert.h"
#include "supervisord/alert/delivery.h"
#include "supervisord/alert/service_events.h"
#include "supervisord/audit/audit.h"
#include "supervisord/base/blocking.h"
#include "supervisord/base/log.h"
#include "supervisord/base/state.h"
#include "supervisord/control/connection.h"
#include "supervisord/control/exporter.h"
#include "supervisord/control/listener.h"
#include "supervisord/control/methods.h"
#include "supervisord/cron/cron.h"
#include "supervisord/declared/declared.h"
#include "supervisord/diagnosis/health_watch.h"
#include "supervisord/diagnosis/watchdog.h"
#include "supervisord/dispatch/queue.h"
#include "supervisord/pool/monitor.h"
#include "supervisord/pool/orphans.h"
#include "supervisord/pool/pools.h"
#include "supervisord/reload.h"
#include "supervisord/remote/auth.h"
#include "supervisord/remote/session.h"
#include "supervisord/restart.h"
#include "supervisord/service/services.h"
#include "supervisord/stop.h"
#include "supervisord/supervisor.h"
#include "supervisord/users.h"
#include "supervisord/vanished.h"
#include "supervisord/web.h"

static void
on_max_crashes(void)
{
	supervisor.gave_up = true;
	alert_pool_gave_up();
	stop_begin(current_config.drain, "max-crashes", NULL);
}

static void
on_essential_ended(const char *service, bool failed)
{
	log_info("service %s is essential, and has %s", service, failed ? "failed" : "exited");
	supervisor.essential_failed = failed;
	stop_begin(current_config.drain, "essential", NULL);
}

static bool
is_keeper_or_courier(pid_t child)
{
	return services_has_keeper(child) || is_courier(child);
}

/* Orphans are our children too, since we are a subreaper, or pid 1 in a container. */
static void
reap_children(void)
{
	int status;

	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0;)
		if (is_courier(pid))
			delivery_reaped(pid, status);
		else if (!monitor_reaped(pid, status))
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
		reap_children();
		break;
	case SIGTERM:
		stop_note_asker((pid_t)info.ssi_pid);
		stop_begin(current_config.drain, "SIGTERM", NULL);
		break;
	case SIGINT: /* a second Ctrl-C skips the drain */
		stop_note_asker((pid_t)info.ssi_pid);
		stop_begin(
		    supervisor.phase == PHASE_STOPPING ? 0 : current_config.drain, "SIGINT", NULL);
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

/* Tells the log, the audit log and systemd that the start succeeded. */
static void
announce_start(void)
{
	supervisor.started_at = wall_now();
	log_info("Drover %s serves %s, as pid %d", PACKAGE_VERSION, supervisor.dir, getpid());
	audit(AUDIT_SUPERVISOR, "started", NULL,
	    A_FIELDS(A_STR("version", PACKAGE_VERSION), A_BOOL("restart", supervisor.restarted),
		A_STR("store", current_config.database ? "postgresql" : "sqlite"),
		A_INT("concurrency", current_config.concurrency),
		A_INT("max_crashes", current_config.max_crashes)));
	systemd_notify("READY=1");
}

/* droverctl start waits for this, and so shows the warnings that come with it. */
static void
on_file_stored(const GPtrArray *warnings, void *arg)
{
	log_report_ready();
}

static void
run_loop(void)
{
	struct event_base *base = supervisor.base;
	struct event *watchdog = systemd_notify_watchdog(base);
	sigset_t set;

	supervisor_signals(&set);

	int fd = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
	struct event *signals = event_new(base, fd, EV_READ | EV_PERSIST, on_signal, NULL);

	event_add(signals, NULL);
	stop_init();
	announce_start();
	reap_children();
	declared_start();
	declared_update(on_file_stored, NULL);
	cron_start(base);
	watchdog_start();
	health_watch_start();
	methods_init(&(struct lifecycle_methods){ .stop = supervisor_stop,
	    .restart = supervisor_restart,
	    .reload = supervisor_reload,
	    .web = supervisor_web });
	connections_init(base);
	listener_start(base, supervisor.socket_fd);
	connections_resume();
	vanished_files_watch();
	event_base_dispatch(base);
	vanished_files_unwatch();
	if (watchdog)
		event_free(watchdog);
	event_free(signals);
	close(fd);
}

/* Answers the last requests and closes the store.  Returns what supervisor_run() does. */
static int
close_down(void)
{
	bool restarting = supervisor.phase == PHASE_RESTARTING;
	int status =
	    supervisor.gave_up || supervisor.essential_failed ? EXIT_CRASHES : EXIT_STOPPED;

	supervisor.phase = PHASE_CLOSED;
	blocking_close();
	declared_close();
	restart_close(restarting);
	stop_close();
	services_close();
	alerts_close();
	auth_close();
	connections_close(restarting);
	queue_close();
	auth_free();
	sessions_free();
	alerts_free();
	watchdog_free();
	if (restarting)
		return RUN_AGAIN;
	web_forget_port();
	log_info("stopped");
	audit(AUDIT_SUPERVISOR, "stopped", NULL, A_FIELDS(A_INT("exit_code", status)));
	return status;
}

static bool
start_parts(const char *workerd, GError **err)
{
	struct queue_config q = queue_config(&current_config);

	pools_init(workerd, &current_config, on_max_crashes);
	services_init(on_essential_ended);
	orphans_exempt_if(is_keeper_or_courier);
	if (!users_start(&current_config, err) || !apply_listen_settings(&current_config, err) ||
	    !web_prepare_services(&current_config, err)) {
		/* After a restart jobs may be running, and exiting would abandon them. */
		if (!supervisor.restarted)
			return false;
		log_error("%s", (*err)->message);
		g_clear_error(err);
	}
	services_configure(&current_config);
	alerts_init(workerd, current_config.parsed);
	if (!queue_start(supervisor.base, &q, err))
		return false;
	alerts_start();
	auth_start(supervisor.base);
	return true;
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
	proctree_contain();
	cgroup_adopt();
	blocking_init(supervisor.base);
	audit_init(supervisor.dir, current_config.host_name);
	if (start_parts(workerd, &err)) {
		run_loop();
		status = close_down();
	} else {
		log_error("%s", err->message);
		blocking_close();
	}
	exporter_listen(supervisor.base, NULL, NULL);
	pools_free();
	services_free();
	audit_close();
	event_base_free(supervisor.base);
	return status;
}
