#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/timer.h"
#include "lib/os/proc.h"
#include "lib/os/sd_notify.h"
#include "proto/files/keeper_record.h"
#include "supervisord/alert/alert.h"
#include "supervisord/audit/audit.h"
#include "supervisord/base/blocking.h"
#include "supervisord/base/log.h"
#include "supervisord/base/state.h"
#include "supervisord/base/thread.h"
#include "supervisord/config/config.h"
#include "supervisord/control/connection.h"
#include "supervisord/control/listener.h"
#include "supervisord/cron/cron.h"
#include "supervisord/dispatch/attempts.h"
#include "supervisord/dispatch/queue.h"
#include "supervisord/pool/pools.h"
#include "supervisord/service/services.h"
#include "supervisord/stop.h"

#define DRAIN_FOREVER (-1)
#define STAGE_TIMEOUT (15 * SECOND)
#define BLOCKING_WAIT SECOND

static GSList *stop_requests;
static struct event *stage_timer;
static bool queue_drained, waiting_for_store;
static int parts_stopping; /* of the pools and the services */

static void
end_loop(void)
{
	event_base_loopexit(supervisor.base, NULL);
}

static void
on_alerts_quiet(void)
{
	queue_quiesce(end_loop);
}

void
stop_loop_when_idle(void)
{
	if (waiting_for_store)
		return;
	waiting_for_store = true;
	cron_stop();
	pools_suspend_starts();
	listener_stop();
	connections_pause_clients();
	blocking_await_recent(BLOCKING_WAIT);
	timer_set(stage_timer, STAGE_TIMEOUT);
	alerts_quiesce(on_alerts_quiet);
}

static void
on_stage_timeout(evutil_socket_t fd, short what, void *arg)
{
	log_warn("no longer waiting for %s",
	    waiting_for_store ? "the store" : "processes that outlive KILL");
	if (waiting_for_store)
		end_loop();
	stop_loop_when_idle();
}

static void
on_part_stopped(void)
{
	if (--parts_stopping == 0)
		stop_loop_when_idle();
}

/* Services outlast the drain, since a job may need them. */
static void
on_queue_drained(void)
{
	if (queue_drained)
		return;
	queue_drained = true;
	parts_stopping = 2;
	timer_set(stage_timer,
	    services_stop(on_part_stopped) + current_config.kill_grace + STAGE_TIMEOUT);
	pools_stop(on_part_stopped);
}

void
stop_begin(int64_t drain, const char *reason, const struct peer *who)
{
	ASSERT_LOOP_THREAD();
	if (supervisor.phase == PHASE_SERVING) {
		supervisor.phase = PHASE_STOPPING;
		log_info("stopping (%s)", reason);
		audit(AUDIT_SUPERVISOR, "shutting_down", who,
		    A_FIELDS(A_STR("reason", reason),
			A_INT_IF(drain != DRAIN_FOREVER, "drain_ms", drain)));
		systemd_notify("STOPPING=1");
		cron_stop();
		pools_suspend_starts();
	}
	/* A restart cannot be called off now, so the next program is left to do the stop. */
	if (supervisor.phase == PHASE_RESTARTING)
		supervisor.stop_after_restart = true;
	else if (!queue_drained)
		queue_drain(drain, on_queue_drained);
}

/* Whether the process is below the supervisor or a keeper.  *keeper is the nearest one's record. */
static bool
is_our_process(pid_t pid, struct keeper_record *keeper)
{
	for (struct proc it = { .parent = pid }; it.parent > 0 && proc_read(it.parent, &it);) {
		if (it.pid == getpid())
			return it.pid != pid;
		*keeper = (struct keeper_record){ .session = it.pid };
		if (it.pid == it.session && keeper_record_read(supervisor.dir, keeper) &&
		    keeper->job != 0 && keeper->start == it.start)
			return true;
		keeper->job = 0;
	}
	return false;
}

bool
stop_note_asker(pid_t pid)
{
	struct keeper_record keeper = { 0 };
	bool ours = is_our_process(pid, &keeper);
	struct attempt *a = attempt_find(keeper.job, keeper.attempt);

	if (a)
		attempt_forbid_rerun(a,
		    "it stopped its supervisor and outlasted the drain; it is not run again, "
		    "since it would stop the next one too");
	return ours;
}

void
supervisor_stop(struct request *req)
{
	int64_t drain = get_int(req->args, "drain_ms", current_config.drain);
	/* The stop waits for our own processes, so one of them must not wait for the stop. */
	bool answer_now = stop_note_asker(req->peer->pid);

	if (!answer_now)
		stop_requests = g_slist_prepend(stop_requests, req);
	stop_begin(get_bool(req->args, "forever") ? DRAIN_FOREVER : drain, "stop", req->peer);
	if (answer_now)
		req->answer(req,
		    json_pack("{sb sb si}", "stopped", false, "stopping", true, "supervisor_pid",
			getpid()),
		    NULL);
}

void
stop_init(void)
{
	stage_timer = evtimer_new(supervisor.base, on_stage_timeout, NULL);
}

void
stop_close(void)
{
	for (; stop_requests; stop_requests = g_slist_delete_link(stop_requests, stop_requests)) {
		struct request *req = stop_requests->data;

		req->answer(
		    req, json_pack("{sb si}", "stopped", true, "supervisor_pid", getpid()), NULL);
	}
	g_clear_pointer(&stage_timer, event_free);
}
