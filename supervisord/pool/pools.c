/* The wanted state: each pool has seats, and each seat a worker or a time to start one. */
#include <string.h>
#include <sys/wait.h>

#include "proto/clock.h"
#include "proto/error.h"
#include "supervisord/audit/audit.h"
#include "supervisord/log.h"
#include "supervisord/pool/backoff.h"
#include "supervisord/pool/leftovers.h"
#include "supervisord/pool/pools.h"
#include "supervisord/pool/process.h"
#include "supervisord/spawn.h"

struct seat {
	struct pool *pool;
	struct process *process;
	struct event *timer;
	int64_t since;	 /* when its process started */
	int64_t backoff; /* the length of the wait that it is in */
	int crashes;	 /* in a row */
	bool used;
	char *last_error;
};

struct pool {
	char *name;
	json_t *spec;
	GPtrArray *seats;
	int64_t restarts, crashes;
};

static struct event_base *loop;
static const char *home, *workerd_path;
static GPtrArray *pools;
static GArray *crash_times;
static bool held;
static void (*on_give_up)(void), (*on_stopped)(void);

#define EACH(it, array) \
	for (guint it##_i = 0; it##_i < (array)->len && ((it) = (array)->pdata[it##_i]); it##_i++)

static int64_t
setting(const struct seat *seat, const char *key)
{
	return get_int(seat->pool->spec, key, 0);
}

static int
crashes_in_a_row(const struct seat *seat)
{
	bool stable =
	    seat->process && steady_now() - seat->since >= setting(seat, "stable_after_ms");

	return stable ? 0 : seat->crashes;
}

static void
fill_in(struct seat *seat, int64_t wait)
{
	struct timeval tv = to_timeval(wait);

	seat->backoff = wait;
	evtimer_add(seat->timer, &tv);
}

static void
vacate(struct seat *seat)
{
	seat->crashes = crashes_in_a_row(seat);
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

	if (held)
		return;
	if (most && seat->crashes >= most) {
		log_error("giving up: a worker of pool %s crashed %d times in a row (max-crashes); "
			  "the last time: %s",
		    name, seat->crashes, seat->last_error);
		audit(AUDIT_SUPERVISOR, "max_crashes_exceeded", NULL,
		    A_FIELDS(A_STR("pool", name), A_INT("crash_count", seat->crashes),
			A_INT("max_crashes", most)));
		on_give_up();
		return;
	}
	if (wait) {
		log_info("pool %s tries again in %s", name, duration_text(wait).s);
		audit(AUDIT_SUPERVISOR, "backoff", NULL,
		    A_FIELDS(A_STR("pool", name), A_INT("ms", wait),
			A_INT("crash_count", seat->crashes)));
	}
	fill_in(seat, wait);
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
	if (held || must_wait(pool))
		return;
	pool->restarts += seat->used;
	seat->used = true;
	seat->since = steady_now();
	seat->process = launch(home, workerd_path, pool->name, pool->spec, &err);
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

static void
rest(struct seat *seat)
{
	fill_in(seat,
	    backoff_after_exit(steady_now() - seat->since, setting(seat, "restart_delay_ms")));
}

static void
on_retiring(struct process *p)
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

static void
on_exited(struct process *p, int status)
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

static void
on_forgotten(void)
{
	const struct process *p;
	struct pool *pool;
	struct seat *seat;

	EACH (pool, pools)
		EACH (seat, pool->seats)
			if (!held && !seat->process && !evtimer_pending(seat->timer, NULL))
				fill_in(seat, 0);
	EACH (p, processes)
		if (p->pool)
			return;
	if (on_stopped)
		on_stopped();
	on_stopped = NULL;
}

static void
unseat(struct seat *seat)
{
	struct process *p = seat->process;

	if (p) {
		vacate(seat);
		process_drain(p);
	}
}

static void
seat_free(void *arg)
{
	struct seat *seat = arg;

	event_free(seat->timer);
	g_free(seat->last_error);
	g_free(seat);
}

static void
resize(struct pool *pool, guint size)
{
	for (guint i = size; i < pool->seats->len; i++)
		unseat(pool->seats->pdata[i]);
	if (pool->seats->len > size)
		g_ptr_array_set_size(pool->seats, (int)size);
	while (pool->seats->len < size) {
		struct seat *seat = g_new0(struct seat, 1);

		seat->pool = pool;
		seat->timer = evtimer_new(loop, on_fill, seat);
		g_ptr_array_add(pool->seats, seat);
		fill_in(seat, 0);
	}
}

static void
roll(struct pool *pool)
{
	struct seat *seat;

	EACH (seat, pool->seats) {
		unseat(seat);
		seat->crashes = 0;
		g_clear_pointer(&seat->last_error, g_free);
		fill_in(seat, 0);
	}
}

/* Whether a worker that was started by the one is no good for the other. */
static bool
launches_differ(const json_t *a, const json_t *b)
{
	static const char *const keys[] = { "command", "cwd", "env_file", "concurrency", "queue",
		"allow_shell_jobs", "nice" };

	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
		const json_t *x = json_object_get(a, keys[i]), *y = json_object_get(b, keys[i]);

		if ((x || y) && !json_equal(x, y))
			return true;
	}
	return !get_int(a, "heartbeat_timeout_ms", 0) != !get_int(b, "heartbeat_timeout_ms", 0);
}

static void
update(struct pool *pool, json_t *spec)
{
	g_autoptr(json_t) old = pool->spec;
	struct seat *seat;

	pool->spec = json_incref(spec);
	if (launches_differ(old, spec))
		roll(pool);
	resize(pool, get_int(spec, "workers", 0));
	EACH (seat, pool->seats)
		if (seat->process)
			process_set_limits(seat->process, setting(seat, "heartbeat_timeout_ms"),
			    setting(seat, "max_rss"));
}

static void
pool_free(void *arg)
{
	struct pool *pool = arg;

	g_ptr_array_unref(pool->seats);
	json_decref(pool->spec);
	g_free(pool->name);
	g_free(pool);
}

static struct pool *
find(const char *name)
{
	struct pool *pool;

	EACH (pool, pools)
		if (strcmp(pool->name, name) == 0)
			return pool;
	return NULL;
}

void
pools_configure(const struct config *config)
{
	const char *name;
	json_t *spec;

	processes_configure(&(struct process_setup){ loop, home,
	    get_int(config->settings, "lease_ms", 0), get_int(config->settings, "kill_grace_ms", 0),
	    get_int(config->settings, "heartbeat_timeout_ms", 0), on_retiring, on_exited,
	    on_forgotten });
	for (guint i = pools->len; i-- > 0;) {
		struct pool *pool = pools->pdata[i];

		if (!json_object_get(config->pools, pool->name)) {
			resize(pool, 0);
			g_ptr_array_remove_index(pools, i);
		}
	}
	json_object_foreach (config->pools, name, spec) {
		struct pool *pool = find(name);

		if (!pool) {
			pool = g_new0(struct pool, 1);
			pool->name = g_strdup(name);
			pool->seats = g_ptr_array_new_with_free_func(seat_free);
			g_ptr_array_add(pools, pool);
		}
		update(pool, spec);
	}
	processes_changed();
}

void
pools_init(struct event_base *base, const char *dir, const char *workerd,
    const struct config *config, void (*give_up)(void))
{
	loop = base;
	home = dir;
	workerd_path = workerd;
	on_give_up = give_up;
	pools = g_ptr_array_new_with_free_func(pool_free);
	pools_configure(config);
	leftovers_init(base, dir);
	roster_adopt(dir);
}

bool
pools_roll(const char *name, GError **err)
{
	struct pool *pool = find(name);

	if (!pool)
		return fail(err, ERR_NOT_FOUND,
		    "there is no pool \"%s\"; droverctl status lists the pools", name);
	roll(pool);
	return true;
}

void
pools_hold(void)
{
	held = true;
}

void
pools_stop(void (*done)(void))
{
	struct process *p;
	struct pool *pool;

	held = true;
	EACH (pool, pools)
		resize(pool, 0);
	EACH (p, processes)
		if (p->pool)
			process_stop(p);
	on_stopped = done;
	on_forgotten();
}

void
pools_free(void)
{
	leftovers_free();
	g_clear_pointer(&pools, g_ptr_array_unref);
	g_clear_pointer(&crash_times, g_array_unref);
	processes_free();
}

bool
pools_reaped(pid_t pid, int status)
{
	return process_reaped(pid, status);
}

json_t *
pool_planned(void)
{
	json_t *list = json_array();
	const struct pool *pool;

	EACH (pool, pools) {
		const json_t *spec = pool->spec;
		json_int_t slots = pool->seats->len * get_int(spec, "concurrency", 0);

		if (slots > 0 && get_int(spec, "heartbeat_timeout_ms", 0))
			json_array_append_new(list,
			    json_pack("{ss sI so sb sb}", "pool", pool->name, "slots", slots,
				"queues", json_deep_copy(json_object_get(spec, "queue")),
				"allow_shell_jobs", get_bool(spec, "allow_shell_jobs"), "custom",
				get_str(spec, "command") != NULL));
	}
	return list;
}

static const char *
state_of(const struct seat *seat, const struct process *p)
{
	if (!p)
		return seat->backoff ? "backoff" : "starting";
	if (p->draining)
		return "draining";
	return p->attached || !p->timeout ? "running" : "starting";
}

static json_t *
worker_status(const struct seat *seat, const struct process *p)
{
	json_t *w = json_object();
	int crashes = seat ? crashes_in_a_row(seat) : 0;

	set_str(w, "pool", seat ? seat->pool->name : p->pool);
	json_object_set_new(w, "pid", p && p->pid ? json_integer(p->pid) : json_null());
	set_str(w, "state", state_of(seat, p));
	set_int(w, "crash_count", crashes);
	set_int(w, "backoff_ms", seat ? seat->backoff : 0);
	set_int(w, "running_jobs", p ? process_running_jobs(p) : 0);
	set_str(w, "last_error", crashes ? seat->last_error : NULL);
	return w;
}

json_t *
pools_status(void)
{
	json_t *list = json_array();
	const struct process *p;
	const struct pool *pool;
	const struct seat *seat;

	EACH (pool, pools)
		EACH (seat, pool->seats)
			if (seat->process || !held)
				json_array_append_new(list, worker_status(seat, seat->process));
	EACH (p, processes)
		if (!p->seat && !p->dead && (p->pool || p->attached))
			json_array_append_new(list, worker_status(NULL, p));
	return list;
}

json_t *
pools_counts(void)
{
	json_t *counts = json_object();
	const struct pool *pool;

	EACH (pool, pools)
		json_object_set_new(counts, pool->name,
		    json_pack("{sI sI}", "restarts", (json_int_t)pool->restarts, "crashes",
			(json_int_t)pool->crashes));
	return counts;
}

void
pools_remember(GArray *crashes)
{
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
