#include <string.h>

#include "lib/base/error.h"
#include "supervisord/base/advice.h"
#include "supervisord/base/log.h"
#include "supervisord/base/state.h"
#include "supervisord/base/thread.h"
#include "supervisord/pool/crash_history.h"
#include "supervisord/pool/hooks.h"
#include "supervisord/pool/instance.h"
#include "supervisord/pool/launch.h"
#include "supervisord/pool/leftovers.h"
#include "supervisord/pool/monitor.h"
#include "supervisord/pool/pools.h"
#include "supervisord/pool/worker_record.h"

GPtrArray *pools;

static void (*on_stopped)(void);

/* Starts the instances that waited for an old process to go, or ends a stop if it was the last. */
static void
on_process_removed(void)
{
	const struct process *p;
	struct pool *pool;
	struct instance *instance;

	EACH (pool, pools)
		EACH (instance, pool->instances)
			if (!starts_suspended && !instance->process && !instance->launch &&
			    !evtimer_pending(instance->timer, NULL))
				instance_start_after(instance, 0);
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
	for (guint i = size; i < pool->instances->len; i++)
		instance_drain(pool->instances->pdata[i]);
	if (pool->instances->len > size)
		g_ptr_array_set_size(pool->instances, (int)size);
	while (pool->instances->len < size)
		g_ptr_array_add(pool->instances, instance_new(pool));
}

static void
replace_workers(struct pool *pool)
{
	struct instance *instance;

	EACH (instance, pool->instances) {
		instance_drain(instance);
		instance->crashes = 0;
		g_clear_pointer(&instance->last_error, g_free);
		instance_start_after(instance, 0);
	}
}

static void
pool_free(void *arg)
{
	struct pool *pool = arg;

	g_ptr_array_unref(pool->instances);
	g_free(pool);
}

static struct pool *
find_pool(const char *name)
{
	struct pool *pool;

	EACH (pool, pools)
		if (strcmp(pool->config->name, name) == 0)
			return pool;
	return NULL;
}

static struct pool *
add_pool(const struct pool_config *config)
{
	struct pool *pool = g_new0(struct pool, 1);

	pool->config = config;
	pool->instances = g_ptr_array_new_with_free_func(instance_free);
	g_ptr_array_add(pools, pool);
	return pool;
}

static void
update_pool(struct pool *pool, const struct pool_config *config)
{
	const struct pool_config *old = pool->config;
	struct instance *instance;

	pool->config = config;
	if (launch_settings_differ(old, config))
		replace_workers(pool);
	resize(pool, config->workers);
	EACH (instance, pool->instances)
		if (instance->process)
			monitor_set_limits(
			    instance->process, config->heartbeat_timeout, config->max_rss);
}

static bool
is_configured(const struct pool *pool, const struct config *config)
{
	const struct pool_config *wanted;

	EACH (wanted, config->pools)
		if (strcmp(wanted->name, pool->config->name) == 0)
			return true;
	return false;
}

void
pools_configure(const struct config *config)
{
	ASSERT_LOOP_THREAD();

	const struct pool_config *wanted;

	monitor_configure(&(struct monitor_config){
	    .lease = config->lease,
	    .kill_grace = config->kill_grace,
	    .heartbeat_timeout = config->heartbeat_timeout,
	    .too_large = instance_replace,
	    .exited = instance_on_exited,
	    .removed = on_process_removed,
	});
	for (guint i = pools->len; i-- > 0;) {
		if (!is_configured(pools->pdata[i], config)) {
			resize(pools->pdata[i], 0);
			g_ptr_array_remove_index(pools, i);
		}
	}
	EACH (wanted, config->pools) {
		struct pool *pool = find_pool(wanted->name);

		update_pool(pool ? pool : add_pool(wanted), wanted);
	}
	hooks_changed_soon();
}

/* The last run's workers finish their jobs, while new ones with today's settings take over. */
static void
adopt_workers(void)
{
	struct process *p;

	worker_records_load();
	EACH (p, processes) {
		monitor_start(p);
		if (p->pool) {
			log_info("adopted worker %d of pool %s, to be drained", p->pid, p->pool);
			monitor_drain(p);
		}
	}
}

void
pools_init(const char *workerd, const struct config *config, void (*on_max_crashes)(void))
{
	pools = g_ptr_array_new_with_free_func(pool_free);
	processes_init();
	crash_history_load(supervisor.dir);
	instances_init(workerd, on_max_crashes);
	pools_configure(config);
	leftovers_init(supervisor.base, supervisor.dir);
	adopt_workers();
}

bool
pools_replace_workers(const char *name, GError **err)
{
	ASSERT_LOOP_THREAD();

	struct pool *pool = find_pool(name);

	if (!pool)
		return fail(err, ERR_NOT_FOUND,
		    "there is no pool \"%s\"; to see the pools: %s status", name, advice_ctl());
	replace_workers(pool);
	return true;
}

void
pools_suspend_starts(void)
{
	starts_suspended = true;
}

void
pools_stop(void (*done)(void))
{
	ASSERT_LOOP_THREAD();

	struct process *p;
	struct pool *pool;

	starts_suspended = true;
	EACH (pool, pools)
		resize(pool, 0);
	EACH (p, processes)
		if (p->pool)
			monitor_terminate(p);
	on_stopped = done;
	on_process_removed();
}

void
pools_free(void)
{
	leftovers_free();
	g_clear_pointer(&pools, g_ptr_array_unref);
	crash_history_free();
	processes_free();
	hooks_free();
}
