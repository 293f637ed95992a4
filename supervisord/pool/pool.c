#include "supervisord/pool/pool.h"
#include "lib/base/clock.h"
#include "proto/launch.h"
#include "supervisord/base/state.h"
#include "supervisord/base/thread.h"
#include "supervisord/pool/instance.h"
#include "supervisord/pool/monitor.h"
#include "supervisord/pool/pools.h"
#include "supervisord/pool/worker_record.h"

/*
 * Whether the process, or one of its ancestors, is in the session that p or its root keeper leads.
 */
static bool
descends_from(struct proc it, const struct process *p)
{
	struct launched_pids launched = { .keeper = p->pid };

	if (p->user && !launched_by(supervisor.dir, p->pid, &launched))
		return false;
	while (it.session != launched.keeper)
		if (it.parent <= 1 || !proc_read(it.parent, &it))
			return false;
	return true;
}

/* The entry that a connecting process belongs to, or NULL if it is new to us. */
static struct process *
find_process(const struct proc *peer)
{
	struct process *wrapper = NULL;
	struct process *p;

	EACH (p, processes) {
		if (p->dead)
			continue;
		if (p->pid == peer->pid || (p->hello_pid == peer->pid && descends_from(*peer, p)))
			return p;
		/* A pool's command may be a script that starts the worker. */
		if (p->own_command && (!p->attached || p->user) && descends_from(*peer, p))
			wrapper = p;
	}
	return wrapper;
}

struct process *
pool_attach(pid_t pid, struct process *launched)
{
	ASSERT_LOOP_THREAD();

	struct proc peer = { .pid = pid };

	if (pid > 0 && !proc_read(pid, &peer))
		peer = (struct proc){ .pid = pid };

	struct process *p = launched || pid <= 0 ? launched : find_process(&peer);

	if (!p) {
		p = process_new(pid, peer.start);
		p->hello_pid = pid;
		monitor_start(p);
	} else if (p->hello_pid != pid) {
		p->hello_pid = pid;
		worker_record_write(p);
	}
	if (p->missing)
		hooks_changed_soon();
	p->attached = true;
	p->missing = p->drain_sent = false;
	p->liveness.silent_at = 0;
	pool_note_heartbeat(p);
	monitor_schedule(p);
	return p;
}

void
pool_note_heartbeat(struct process *p)
{
	ASSERT_LOOP_THREAD();

	bool unwatched = !p->liveness.silent_at;

	liveness_note_heartbeat(&p->liveness, steady_now());
	if (unwatched && p->liveness.timeout)
		monitor_schedule(p);
}

void
pool_detach(struct process *p)
{
	ASSERT_LOOP_THREAD();
	p->attached = false;
	/* A process without a pid cannot be watched, so its entry ends with its connection. */
	if (!p->pid)
		event_active(p->timer, EV_TIMEOUT, 0);
}

bool
pool_kill(struct process *p, const char *why)
{
	ASSERT_LOOP_THREAD();
	return monitor_kill(p, why);
}

pid_t
pool_pid(const struct process *p)
{
	return p->pid;
}

const char *
pool_name(const struct process *p)
{
	return p->pool;
}

const char *
pool_user(const struct process *p)
{
	return p->user;
}

/* The pid is from the time of the connect, and may be a worker's by now.  The uid tells. */
struct process *
pool_find_launched(pid_t pid, uid_t uid)
{
	struct proc peer;

	if (!proc_read(pid, &peer) || !proc_has_uid(pid, uid))
		return NULL;

	struct process *p = find_process(&peer);

	return p && p->user ? p : NULL;
}

const char *
pool_why_killed(const struct process *p)
{
	return p->why_killed;
}

int
pool_missing(void)
{
	int count = 0;

	for (guint i = 0; i < processes->len; i++)
		count += ((struct process *)processes->pdata[i])->missing;
	return count;
}

int64_t
pool_missing_lease(void)
{
	int64_t lease = 0;
	const struct process *p;

	EACH (p, processes) {
		if (p->missing)
			lease = MAX(lease, p->lease);
	}
	return lease;
}

void
pool_retire(pid_t hello_pid)
{
	ASSERT_LOOP_THREAD();

	struct process *p;

	EACH (p, processes) {
		if (p->hello_pid == hello_pid && p->instance)
			instance_replace(p);
	}
}

GArray *
pool_planned(void)
{
	GArray *list = g_array_new(false, false, sizeof(struct planned_pool));
	const struct pool *pool;

	EACH (pool, pools) {
		const struct pool_config *c = pool->config;
		struct planned_pool p = { c->name, (int)pool->instances->len * c->concurrency,
			c->queues, c->allow_shell_jobs, c->command != NULL };

		if (p.slots > 0 && c->heartbeat_timeout)
			g_array_append_val(list, p);
	}
	return list;
}

GArray *
pool_crashing(void)
{
	GArray *list = g_array_new(false, false, sizeof(struct crashing_pool));
	const struct pool *pool;
	const struct instance *instance;

	EACH (pool, pools) {
		struct crashing_pool p = { pool->config->name, pool->config->queues };
		bool is_up = false;

		EACH (instance, pool->instances) {
			is_up |= instance->process && instance->process->attached;
			if (instance_crashes(instance) > 0)
				p.last_error = instance->last_error;
		}
		if (p.last_error && !is_up && pool->config->heartbeat_timeout)
			g_array_append_val(list, p);
	}
	return list;
}
