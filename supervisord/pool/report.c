#include "supervisord/pool/report.h"
#include "supervisord/base/thread.h"
#include "supervisord/pool/hooks.h"
#include "supervisord/pool/instance.h"
#include "supervisord/pool/pools.h"

const char *const worker_state_names[WORKER_STATES] = {
	[WORKER_STARTING] = "starting",
	[WORKER_RUNNING] = "running",
	[WORKER_DRAINING] = "draining",
	[WORKER_BACKOFF] = "backoff",
};

static enum worker_state
state_of(const struct instance *instance, const struct process *p)
{
	if (!p || p->dead)
		return instance->backoff ? WORKER_BACKOFF : WORKER_STARTING;
	if (p->wanted == WANT_DOWN)
		return WORKER_DRAINING;
	return p->attached || !p->liveness.timeout ? WORKER_RUNNING : WORKER_STARTING;
}

/* Either the instance or the process may be NULL. */
static void
add_worker(GArray *list, const struct instance *instance, const struct process *p)
{
	int crashes = instance ? instance_crashes(instance) : 0;
	struct worker_report w = {
		.pool = instance ? instance->pool->config->name : p->pool,
		.pid = p ? p->pid : 0,
		.state = state_of(instance, p),
		.crashes = crashes,
		.backoff = instance ? instance->backoff : 0,
		.running_jobs = p && pool_hooks.running_jobs ? pool_hooks.running_jobs(p) : 0,
		.last_error = crashes ? instance->last_error : NULL,
	};

	g_array_append_val(list, w);
}

GArray *
pools_report_workers(void)
{
	ASSERT_LOOP_THREAD();
	GArray *list = g_array_new(false, false, sizeof(struct worker_report));
	const struct process *p;
	const struct pool *pool;
	const struct instance *instance;

	EACH (pool, pools)
		EACH (instance, pool->instances)
			if (instance->process || !starts_suspended)
				add_worker(list, instance, instance->process);
	EACH (p, processes)
		if (!p->instance && !p->dead && (p->pool || p->attached))
			add_worker(list, NULL, p);
	return list;
}

GArray *
pools_report(void)
{
	g_autoptr(GArray) workers = pools_report_workers();
	GArray *list = g_array_new(false, false, sizeof(struct pool_report));
	const struct pool *pool;

	EACH (pool, pools) {
		struct pool_report report = { .name = pool->config->name,
			.restarts = pool->restarts,
			.crashes = pool->crashes };

		for (guint i = 0; i < workers->len; i++) {
			const struct worker_report *w =
			    &g_array_index(workers, struct worker_report, i);

			report.workers[w->state] += g_strcmp0(w->pool, report.name) == 0;
		}
		g_array_append_val(list, report);
	}
	return list;
}

int64_t
pools_running_jobs(void)
{
	g_autoptr(GArray) workers = pools_report_workers();
	int64_t running = 0;

	for (guint i = 0; i < workers->len; i++)
		running += g_array_index(workers, struct worker_report, i).running_jobs;
	return running;
}
