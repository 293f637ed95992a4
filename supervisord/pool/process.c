/* One worker's process, from its start to the end of its orphans.  Each has a single timer. */
#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/timer.h"
#include "supervisord/audit/audit.h"
#include "supervisord/base/log.h"
#include "supervisord/pool/process.h"

#define TIME_TO_CONNECT (2 * SECOND) /* at the least, however short its heartbeat timeout */
#define TIME_TO_EXIT SECOND	     /* at the least, however short the grace */
#define CHECK_PERIOD SECOND	     /* of its size, and of a drain's progress */
#define LATE 250		     /* a timer this late means that we were the silent one */

GPtrArray *processes;

static struct process_setup setup;
static struct pool_hooks hooks;
static struct event *changed;

void
pool_set_hooks(const struct pool_hooks *given)
{
	hooks = *given;
}

static void
on_changed(evutil_socket_t fd, short what, void *arg)
{
	if (hooks.changed)
		hooks.changed();
}

void
processes_changed(void)
{
	event_active(changed, EV_TIMEOUT, 0);
}

static void
wake_at(struct process *p, int64_t due)
{
	p->due = due;
	timer_set(p->timer, due - steady_now());
}

void
process_schedule(struct process *p)
{
	int64_t now = steady_now(), due = INT64_MAX;

	if (p->dead || p->killed)
		return;
	if (p->silent_at)
		due = p->silent_at;
	if (p->kill_at)
		due = MIN(due, p->kill_at);
	/* On the second, so that all workers share one wake-up. */
	if (p->max_rss || p->draining)
		due = MIN(due, now - now % CHECK_PERIOD + CHECK_PERIOD);
	if (p->draining && p->attached && !p->told)
		due = now;
	if (due < INT64_MAX)
		wake_at(p, due);
}

static void
signal_group(const struct process *p, int sig)
{
	/* It leads its group, whose number cannot be reused while it lives or awaits our wait(). */
	if (p->pid > 1 && (p->child || proc_signal(p->pidfd, 0)))
		kill(-p->pid, sig);
}

bool
pool_kill(struct process *p, const char *why)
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
process_free(void *arg)
{
	struct process *p = arg;

	event_free(p->timer);
	if (p->exit)
		event_free(p->exit);
	if (p->pidfd >= 0)
		close(p->pidfd);
	g_free(p->pool);
	g_free(p->marker);
	g_free(p->why_killed);
	g_free(p);
}

static void
sweep(struct process *p)
{
	if (p->pool && !orphans_sweep(p)) {
		p->sweep_pause = MIN(2 * p->sweep_pause + 1, SECOND);
		wake_at(p, steady_now() + p->sweep_pause);
		return;
	}
	if (p->pid && p->speaker && hooks.gone)
		hooks.gone(p);
	if (p->missing)
		processes_changed();
	roster_remove(p);
	g_ptr_array_remove(processes, p);
	setup.forgotten();
}

static void
died(struct process *p, int status)
{
	p->dead = true;
	/* A program of the user's may need a port or a lock that its orphans hold. */
	if (p->custom)
		orphans_sweep(p);
	if (p->pool)
		setup.exited(p, status);
	wake_at(p, 0);
}

static void
on_pidfd(evutil_socket_t fd, short what, void *arg)
{
	died(arg, STATUS_UNKNOWN);
}

bool
process_reaped(pid_t pid, int status)
{
	struct process *p;

	EACH (p, processes) {
		if (p->pid == pid && p->child && !p->dead) {
			died(p, status);
			return true;
		}
	}
	return false;
}

static void
check_size(struct process *p)
{
	struct proc now;

	if (!proc_read(p->speaker ? p->speaker : p->pid, &now) || now.rss <= p->max_rss)
		return;

	g_autofree char *size = g_format_size_full(now.rss, G_FORMAT_SIZE_IEC_UNITS);
	g_autofree char *why = g_strdup_printf("it has grown to %s, past max-rss", size);

	log_warn("replacing worker %d of pool %s: %s", p->pid, p->pool, why);
	audit(AUDIT_SUPERVISOR, "health_warn", NULL,
	    A_FIELDS(A_STR("pool", p->pool), A_INT("pid", p->pid), A_STR("message", why),
		A_INT("rss", now.rss), A_INT("max_rss", p->max_rss)));
	setup.retiring(p);
}

static void
check_silence(struct process *p, int64_t now)
{
	if (!p->silent_at || now < p->silent_at)
		return;
	if (now - p->due > LATE) {
		p->silent_at = now + MIN(p->timeout, TIME_TO_CONNECT);
		return;
	}

	g_autofree char *why = g_strdup_printf("%s for %s (heartbeat-timeout)",
	    p->attached ? "it sent no heartbeat" : "it did not connect",
	    duration_text(p->attached ? p->timeout : MAX(p->timeout, TIME_TO_CONNECT)).s);

	p->silent_at = 0;
	if (!pool_kill(p, why) && p->attached && hooks.silent)
		hooks.silent(p);
}

static void
allow_exit(struct process *p, int64_t patience)
{
	int64_t at = steady_now() + MAX(patience, TIME_TO_EXIT);

	p->kill_at = p->kill_at ? MIN(p->kill_at, at) : at;
}

static void
check_drain(struct process *p)
{
	if (p->attached && !p->told) {
		p->told = true;
		hooks.drain(p);
	}
	/* With no job left it may still hold results, for a store that is away. */
	if (p->attached && hooks.running_jobs(p) == 0)
		allow_exit(p, MAX(setup.kill_grace, setup.lease));
}

static void
on_timer(evutil_socket_t fd, short what, void *arg)
{
	struct process *p = arg;
	int64_t now = steady_now();

	if (p->dead || (!p->pid && !p->attached)) {
		sweep(p);
		return;
	}
	if (p->draining)
		check_drain(p);
	else if (p->max_rss)
		check_size(p);
	if (p->kill_at && now >= p->kill_at)
		pool_kill(p, "it was asked to exit, and did not");
	check_silence(p, now);
	process_schedule(p);
}

struct process *
process_new(pid_t pid, int64_t start)
{
	struct process *p = g_new(struct process, 1);

	*p = (struct process){ .pid = pid, .start = start, .pidfd = -1 };
	p->timer = evtimer_new(setup.base, on_timer, p);
	g_ptr_array_add(processes, p);
	return p;
}

void
process_watch(struct process *p)
{
	if (!p->child && p->pid) {
		p->pidfd = proc_open(p->pid, p->start);
		if (p->pidfd >= 0) {
			p->exit = event_new(setup.base, p->pidfd, EV_READ, on_pidfd, p);
			event_add(p->exit, NULL);
		} else if (errno == ESRCH || errno == ENOENT) {
			died(p, STATUS_UNKNOWN);
		}
	}
	if (!p->pool)
		p->timeout = setup.heartbeat_timeout;
	else if (p->timeout)
		p->silent_at = steady_now() + MAX(p->timeout, TIME_TO_CONNECT);
	p->lease = MAX(p->lease, setup.lease);
	roster_write(p);
	process_schedule(p);
}

void
process_set_limits(struct process *p, int64_t timeout, int64_t max_rss)
{
	p->timeout = timeout;
	p->max_rss = max_rss;
	process_schedule(p);
}

void
process_drain(struct process *p)
{
	if (p->draining || p->dead)
		return;
	p->draining = true;
	/* One that never said hello has no job to finish, and no connection to be told by. */
	if (!p->speaker) {
		p->terminated = true;
		signal_group(p, SIGTERM);
		allow_exit(p, setup.kill_grace);
	}
	process_schedule(p);
}

void
process_stop(struct process *p)
{
	process_drain(p);
	allow_exit(p, setup.kill_grace);
	process_schedule(p);
}

void
pool_retire(pid_t speaker)
{
	struct process *p;

	EACH (p, processes) {
		if (p->speaker == speaker && p->seat)
			setup.retiring(p);
	}
}

int
process_running_jobs(const struct process *p)
{
	return hooks.running_jobs ? hooks.running_jobs(p) : 0;
}

void
processes_configure(const struct process_setup *given)
{
	setup = *given;
	if (!processes) {
		processes = g_ptr_array_new_with_free_func(process_free);
		changed = evtimer_new(setup.base, on_changed, NULL);
	}
	struct process *p;

	EACH (p, processes) {
		if (!p->pool)
			p->timeout = setup.heartbeat_timeout;
		if (p->lease < setup.lease) {
			p->lease = setup.lease;
			roster_write(p);
		}
	}
}

void
processes_free(void)
{
	g_clear_pointer(&processes, g_ptr_array_unref);
	g_clear_pointer(&changed, event_free);
}
