#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/timer.h"
#include "lib/os/proctree.h"
#include "proto/launch.h"
#include "supervisord/audit/audit.h"
#include "supervisord/base/log.h"
#include "supervisord/base/state.h"
#include "supervisord/base/thread.h"
#include "supervisord/pool/hooks.h"
#include "supervisord/pool/monitor.h"
#include "supervisord/pool/orphans.h"
#include "supervisord/pool/worker_record.h"

#define TIME_TO_EXIT SECOND /* the least that a process gets, however short the kill grace */
#define CHECK_PERIOD SECOND /* between looks at its size, or at a drain's progress */

static struct monitor_config config;

void
monitor_schedule(struct process *p)
{
	int64_t now = steady_now(), due = INT64_MAX;

	if (p->dead || p->killed)
		return;
	if (p->liveness.silent_at)
		due = p->liveness.silent_at;
	if (p->kill_at)
		due = MIN(due, p->kill_at);
	/* Checks fall on whole seconds, so that all workers share one wake-up. */
	if (p->max_rss || p->wanted == WANT_DOWN)
		due = MIN(due, now - now % CHECK_PERIOD + CHECK_PERIOD);
	if (p->wanted == WANT_DOWN && p->attached && !p->drain_sent)
		due = now;
	if (due == INT64_MAX)
		return;
	p->wake_at = due;
	timer_set(p->timer, due - now);
}

static void
signal_group(const struct process *p, int sig)
{
	/* The group has its leader's pid, which is not reused until the leader is reaped. */
	if (p->is_child || proc_signal(p->pidfd, 0))
		proctree_signal_group(p->pid, sig);
}

bool
monitor_kill(struct process *p, const char *why)
{
	if (!p->pool || p->dead || p->killed)
		return p->pool;
	log_warn("killing worker %d of pool %s: %s", p->pid, p->pool, why);
	audit(AUDIT_SUPERVISOR, "health_error", NULL,
	    A_FIELDS(A_STR("pool", p->pool), A_INT("pid", p->pid), A_STR("message", why)));
	p->killed = true;
	p->why_killed = g_strdup(why);
	evtimer_del(p->timer);
	signal_group(p, SIGKILL);
	return true;
}

static void
remove_process(void *arg)
{
	struct process *p = arg;

	if (p->pid && p->hello_pid && pool_hooks.gone)
		pool_hooks.gone(p);
	if (p->missing)
		hooks_changed_soon();
	worker_record_remove(p);
	process_remove(p);
	config.removed();
}

static void
report_exit(struct process *p)
{
	if (p->pool && !p->exit_reported)
		config.exited(p, p->exit_status);
	p->exit_reported = true;
}

static void
on_orphans_killed(struct process *p, bool found_none)
{
	report_exit(p);
	kill_loop_end_round(p->orphan_killer, found_none);
}

static void
kill_orphans(void *arg)
{
	orphans_kill(arg, on_orphans_killed);
}

/* Reports the exit, and removes the process once all its orphans have been killed. */
static void
note_death(struct process *p, int status)
{
	static const struct kill_loop_ops ops = { .begin_round = kill_orphans,
		.on_done = remove_process };

	p->dead = true;
	p->exit_status = status;
	/*
	 * A command's replacement may need a port that its orphans hold, so those are killed first.
	 */
	if (!p->own_command)
		report_exit(p);
	evtimer_del(p->timer);
	p->orphan_killer = kill_loop_new(supervisor.base, &ops, p);
	kill_loop_start(p->orphan_killer);
}

static void
on_pidfd(evutil_socket_t fd, short what, void *arg)
{
	note_death(arg, STATUS_UNKNOWN);
}

bool
monitor_reaped(pid_t pid, int status)
{
	ASSERT_LOOP_THREAD();

	struct process *p;

	EACH (p, processes) {
		if (p->pid == pid && p->is_child && !p->dead) {
			note_death(p, status);
			return true;
		}
	}
	return false;
}

static void
check_rss(struct process *p)
{
	struct launched_pids launched = { .first = p->pid };
	struct proc now;

	if (p->user)
		launched_by(supervisor.dir, p->pid, &launched);
	if (!proc_read(p->hello_pid ? p->hello_pid : launched.first, &now) || now.rss <= p->max_rss)
		return;

	g_autofree char *size = g_format_size_full(now.rss, G_FORMAT_SIZE_IEC_UNITS);
	g_autofree char *why = g_strdup_printf("it has grown to %s, past max-rss", size);

	log_warn("replacing worker %d of pool %s: %s", p->pid, p->pool, why);
	audit(AUDIT_SUPERVISOR, "health_warn", NULL,
	    A_FIELDS(A_STR("pool", p->pool), A_INT("pid", p->pid), A_STR("message", why),
		A_INT("rss", now.rss), A_INT("max_rss", p->max_rss)));
	config.too_large(p);
}

static char *
describe_silence(const struct process *p)
{
	if (p->attached)
		return g_strdup_printf("it sent no heartbeat for %s (heartbeat-timeout); send them "
				       "even while a handler blocks, or raise that setting",
		    duration_text(p->liveness.timeout).s);
	return g_strdup_printf("it did not connect for %s (heartbeat-timeout)%s",
	    duration_text(liveness_first_timeout(&p->liveness)).s,
	    p->own_command && !p->hello_pid ?
		"; if its command is a plain program and not a Drover worker, make it a [service]" :
		"");
}

static void
check_silence(struct process *p, int64_t now)
{
	if (!liveness_went_silent(&p->liveness, now, p->wake_at))
		return;

	g_autofree char *why = describe_silence(p);

	if (!monitor_kill(p, why) && p->attached && pool_hooks.silent)
		pool_hooks.silent(p);
}

/* Sets the time by which the process must have exited, unless an earlier one is set. */
static void
kill_after(struct process *p, int64_t delay)
{
	int64_t at = steady_now() + MAX(delay, TIME_TO_EXIT);

	p->kill_at = p->kill_at ? MIN(p->kill_at, at) : at;
}

/* Asks the worker to drain, once for each connection, and limits its time once it is idle. */
static void
check_drain(struct process *p)
{
	if (p->attached && !p->drain_sent) {
		p->drain_sent = true;
		pool_hooks.drain(p);
	}
	/* With no job left it may still hold results that an unreachable store has not taken. */
	if (p->attached && pool_hooks.running_jobs(p) == 0)
		kill_after(p, MAX(config.kill_grace, config.lease));
}

/* Compares what is wanted of the process with what is so, and takes the next step. */
static void
on_timer(evutil_socket_t fd, short what, void *arg)
{
	struct process *p = arg;
	int64_t now = steady_now();

	if (!p->pid && !p->attached) {
		remove_process(p);
		return;
	}
	if (p->wanted == WANT_DOWN)
		check_drain(p);
	else if (p->max_rss)
		check_rss(p);
	if (p->kill_at && now >= p->kill_at)
		monitor_kill(p, "it was asked to exit, and did not");
	check_silence(p, now);
	monitor_schedule(p);
}

void
monitor_start(struct process *p)
{
	p->timer = evtimer_new(supervisor.base, on_timer, p);
	if (!p->is_child && p->pid) {
		p->pidfd = proc_open(p->pid, p->start);
		if (p->pidfd >= 0) {
			p->exit_event = event_new(supervisor.base, p->pidfd, EV_READ, on_pidfd, p);
			event_add(p->exit_event, NULL);
		} else if (errno == ESRCH || errno == ENOENT) {
			note_death(p, STATUS_UNKNOWN);
		}
	}
	if (!p->pool)
		p->liveness.timeout = config.heartbeat_timeout;
	else
		liveness_expect_first(&p->liveness, steady_now());
	p->lease = MAX(p->lease, config.lease);
	worker_record_write(p);
	monitor_schedule(p);
}

void
monitor_set_limits(struct process *p, int64_t heartbeat_timeout, int64_t max_rss)
{
	p->liveness.timeout = heartbeat_timeout;
	p->max_rss = max_rss;
	monitor_schedule(p);
}

void
monitor_drain(struct process *p)
{
	if (p->wanted == WANT_DOWN || p->dead)
		return;
	p->wanted = WANT_DOWN;
	/* One that never sent worker.hello has no job to finish, and cannot be sent a message. */
	if (!p->hello_pid) {
		p->term_sent = true;
		signal_group(p, SIGTERM);
		kill_after(p, config.kill_grace);
	}
	monitor_schedule(p);
}

void
monitor_terminate(struct process *p)
{
	monitor_drain(p);
	kill_after(p, config.kill_grace);
	monitor_schedule(p);
}

void
monitor_configure(const struct monitor_config *given)
{
	struct process *p;

	config = *given;
	EACH (p, processes) {
		if (!p->pool)
			p->liveness.timeout = config.heartbeat_timeout;
		if (p->lease < config.lease) {
			p->lease = config.lease;
			worker_record_write(p);
		}
	}
}
