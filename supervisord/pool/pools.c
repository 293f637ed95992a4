/* Making the pools fit the settings. */
#include <string.h>

#include "lib/base/error.h"
#include "supervisord/pool/instance.h"
#include "supervisord/pool/leftovers.h"
#include "supervisord/pool/pools.h"

struct staff staff;

static void (*on_stopped)(void);

static void
on_forgotten(void)
{
	const struct process *p;
	struct pool *pool;
	struct seat *seat;

	EACH (pool, staff.pools)
		EACH (seat, pool->seats)
			if (!staff.held && !seat->process && !evtimer_pending(seat->timer, NULL))
				seat_fill_in(seat, 0);
	EACH (p, processes)
		if (p->pool)
			return;
	if (on_stopped)
		on_stopped();
	on_stopped = NULL;
}

static void
resize(struct pool *pool, guint size)
{
	for (guint i = size; i < pool->seats->len; i++)
		seat_drain(pool->seats->pdata[i]);
	if (pool->seats->len > size)
		g_ptr_array_set_size(pool->seats, (int)size);
	while (pool->seats->len < size)
		g_ptr_array_add(pool->seats, seat_new(pool));
}

static void
roll(struct pool *pool)
{
	struct seat *seat;

	EACH (seat, pool->seats) {
		seat_drain(seat);
		seat->crashes = 0;
		g_clear_pointer(&seat->last_error, g_free);
		seat_fill_in(seat, 0);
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
			process_set_limits(seat->process, get_int(spec, "heartbeat_timeout_ms", 0),
			    get_int(spec, "max_rss", 0));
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

	EACH (pool, staff.pools)
		if (strcmp(pool->name, name) == 0)
			return pool;
	return NULL;
}

void
pools_configure(const struct config *config)
{
	const char *name;
	json_t *spec;

	processes_configure(&(struct process_setup){ staff.base,
	    get_int(config->settings, "lease_ms", 0), get_int(config->settings, "kill_grace_ms", 0),
	    get_int(config->settings, "heartbeat_timeout_ms", 0), seat_on_retiring, seat_on_exited,
	    on_forgotten });
	for (guint i = staff.pools->len; i-- > 0;) {
		struct pool *pool = staff.pools->pdata[i];

		if (!json_object_get(config->pools, pool->name)) {
			resize(pool, 0);
			g_ptr_array_remove_index(staff.pools, i);
		}
	}
	json_object_foreach (config->pools, name, spec) {
		struct pool *pool = find(name);

		if (!pool) {
			pool = g_new0(struct pool, 1);
			pool->name = g_strdup(name);
			pool->seats = g_ptr_array_new_with_free_func(seat_free);
			g_ptr_array_add(staff.pools, pool);
		}
		update(pool, spec);
	}
	processes_changed();
}

void
pools_init(struct event_base *base, const char *dir, const char *workerd,
    const struct config *config, void (*give_up)(void))
{
	staff = (struct staff){ base, dir, workerd, give_up,
		g_ptr_array_new_with_free_func(pool_free) };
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
	staff.held = true;
}

void
pools_stop(void (*done)(void))
{
	struct process *p;
	struct pool *pool;

	staff.held = true;
	EACH (pool, staff.pools)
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
	g_clear_pointer(&staff.pools, g_ptr_array_unref);
	pools_remember(NULL);
	processes_free();
}

bool
pools_reaped(pid_t pid, int status)
{
	return process_reaped(pid, status);
}
