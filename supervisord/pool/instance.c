/* One seat: starting its worker, counting its crashes, and backing off. */
#include <sys/wait.h>

#include "lib/base/clock.h"
#include "lib/base/timer.h"
#include "lib/os/spawn.h"
#include "supervisord/audit/audit.h"
#include "supervisord/base/log.h"
#include "supervisord/pool/backoff.h"
#include "supervisord/pool/instance.h"
#include "supervisord/pool/pools.h"

static GArray *crash_times;

static int64_t
setting(const struct seat *seat, const char *key)
{
	return get_int(seat->pool->spec, key, 0);
}

int
seat_crashes(const struct seat *seat)
{
	bool stable =
	    seat->process && steady_now() - seat->since >= setting(seat, "stable_after_ms");

	return stable ? 0 : seat->crashes;
}

void
seat_fill_in(struct seat *seat, int64_t wait)
{
	seat->backoff = wait;
	timer_set(seat->timer, wait);
}

static void
vacate(struct seat *seat)
{
	seat->crashes = seat_crashes(seat);
	seat->process->seat = NULL;
	seat->process = NULL;
}

static void
note_crash(struct seat *seat, const char *why)
{
	int64_t now = wall_now();

	pools_crashes_24h();
	g_array_append_val(crash_times, now);
	if (seat) {
		seat->crashes++;
		seat->pool->crashes++;
		g_free(seat->last_error);
		seat->last_error = g_strdup(why);
	}
}

static void
back_off(struct seat *seat)
{
	const char *name = seat->pool->name;
	int64_t most = setting(seat, "max_crashes");
	int64_t wait = backoff_after_crash(seat->crashes, setting(seat, "restart_delay_ms"),
	    setting(seat, "restart_delay_max_ms"), g_random_double());

	if (staff.held)
		return;
	if (most && seat->crashes >= most) {
		log_error("giving up: a worker of pool %s crashed %d times in a row (max-crashes); "
			  "the last time: %s",
		    name, seat->crashes, seat->last_error);
		audit(AUDIT_SUPERVISOR, "max_crashes_exceeded", NULL,
		    A_FIELDS(A_STR("pool", name), A_INT("crash_count", seat->crashes),
			A_INT("max_crashes", most)));
		staff.give_up();
		return;
	}
	if (wait) {
		log_info("pool %s tries again in %s", name, duration_text(wait).s);
		audit(AUDIT_SUPERVISOR, "backoff", NULL,
		    A_FIELDS(A_STR("pool", name), A_INT("ms", wait),
			A_INT("crash_count", seat->crashes)));
	}
	seat_fill_in(seat, wait);
}

/* A program that takes no jobs from us may not bear a twin, so it waits for the old one to go. */
static bool
must_wait(const struct pool *pool)
{
	const struct process *p;

	EACH (p, processes)
		if (!p->seat && !p->timeout && g_strcmp0(p->pool, pool->name) == 0)
			return true;
	return false;
}

static void
on_fill(evutil_socket_t fd, short what, void *arg)
{
	struct seat *seat = arg;
	struct pool *pool = seat->pool;
	g_autoptr(GError) err = NULL;

	seat->backoff = 0;
	if (staff.held || must_wait(pool))
		return;
	pool->restarts += seat->used;
	seat->used = true;
	seat->since = steady_now();
	seat->process = launch(staff.dir, staff.workerd, pool->name, pool->spec, &err);
	if (seat->process) {
		seat->process->seat = seat;
		log_info("started worker %d of pool %s", seat->process->pid, pool->name);
		audit(AUDIT_SUPERVISOR, "worker_spawned", NULL,
		    A_FIELDS(A_STR("pool", pool->name), A_INT("pid", seat->process->pid),
			A_INT("crash_count", seat->crashes)));
		return;
	}
	note_crash(seat, err->message);
	log_warn("pool %s: %s", pool->name, err->message);
	audit(AUDIT_SUPERVISOR, "worker_spawn_failed", NULL,
	    A_FIELDS(A_STR("pool", pool->name), A_STR("error", err->message),
		A_INT("crash_count", seat->crashes)));
	back_off(seat);
}

struct seat *
seat_new(struct pool *pool)
{
	struct seat *seat = g_new0(struct seat, 1);

	seat->pool = pool;
	seat->timer = evtimer_new(staff.base, on_fill, seat);
	seat_fill_in(seat, 0);
	return seat;
}

static void
rest(struct seat *seat)
{
	seat_fill_in(seat,
	    backoff_after_exit(steady_now() - seat->since, setting(seat, "restart_delay_ms")));
}

void
seat_on_retiring(struct process *p)
{
	struct seat *seat = p->seat;

	vacate(seat);
	process_drain(p);
	rest(seat);
}

static char *
describe_exit(const struct process *p, int status)
{
	g_autofree char *how = p->killed ? g_strconcat("was killed: ", p->why_killed, NULL) :
	    status == STATUS_UNKNOWN	 ? g_strdup("has exited") :
					   wait_status_text(status);

	return g_strdup_printf("worker %d %s", p->pid, how);
}

void
seat_on_exited(struct process *p, int status)
{
	struct seat *seat = p->seat;
	bool known = status != STATUS_UNKNOWN;
	bool expected = p->terminated || (known ? status == 0 : !p->killed);
	g_autofree char *what = describe_exit(p, status);

	if (seat)
		vacate(seat);
	if (!expected)
		note_crash(seat, what);
	(expected ? log_info : log_warn)("pool %s: %s", p->pool, what);
	audit(AUDIT_SUPERVISOR, "worker_exited", NULL,
	    A_FIELDS(A_STR("pool", p->pool), A_INT("pid", p->pid),
		A_INT_IF(known && WIFEXITED(status), "code", WEXITSTATUS(status)),
		A_INT_IF(known && WIFSIGNALED(status), "signal", WTERMSIG(status)),
		A_BOOL("expected", expected), A_INT("crash_count", seat ? seat->crashes : 0),
		A_INT("run_duration_ms", steady_now() - (seat ? seat->since : p->start))));
	if (seat && expected)
		rest(seat);
	else if (seat)
		back_off(seat);
}

void
seat_drain(struct seat *seat)
{
	struct process *p = seat->process;

	if (p) {
		vacate(seat);
		process_drain(p);
	}
}

void
seat_free(void *arg)
{
	struct seat *seat = arg;

	event_free(seat->timer);
	g_free(seat->last_error);
	g_free(seat);
}

void
pools_remember(GArray *crashes)
{
	if (crash_times)
		g_array_unref(crash_times);
	crash_times = crashes;
}

int64_t
pools_crashes_24h(void)
{
	guint old = 0;

	while (
	    old < crash_times->len && g_array_index(crash_times, int64_t, old) <= wall_now() - DAY)
		old++;
	if (old > 0)
		g_array_remove_range(crash_times, 0, old);
	return crash_times->len;
}
