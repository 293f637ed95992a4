#include <sys/wait.h>

#include "lib/base/clock.h"
#include "lib/base/timer.h"
#include "lib/os/spawn.h"
#include "supervisord/audit/audit.h"
#include "supervisord/base/log.h"
#include "supervisord/base/state.h"
#include "supervisord/pool/backoff.h"
#include "supervisord/pool/crash_history.h"
#include "supervisord/pool/hooks.h"
#include "supervisord/pool/instance.h"
#include "supervisord/pool/launch.h"
#include "supervisord/pool/monitor.h"

bool starts_suspended;

static const char *workerd_path;
static void (*give_up)(void);

void
instances_init(const char *workerd, void (*on_max_crashes)(void))
{
	workerd_path = workerd;
	give_up = on_max_crashes;
}

int
instance_crashes(const struct instance *instance)
{
	bool stable = instance->process &&
	    steady_now() - instance->started_at >= instance->pool->config->restart.stable_after;

	return stable ? 0 : instance->crashes;
}

void
instance_start_after(struct instance *instance, int64_t wait)
{
	instance->backoff = wait;
	timer_set(instance->timer, wait);
}

/* Parts the instance from its process, resetting the count of crashes if that ran long enough. */
static void
release_process(struct instance *instance)
{
	instance->crashes = instance_crashes(instance);
	instance->process->instance = NULL;
	instance->process = NULL;
}

/* The instance is NULL for a process that had already left it. */
static void
note_crash(struct instance *instance, const char *why)
{
	crash_history_add();
	if (instance) {
		instance->crashes++;
		instance->pool->crashes++;
		g_free(instance->last_error);
		instance->last_error = g_strdup(why);
		hooks_changed_soon();
	}
}

/* Schedules the next start with a backoff, or gives up at max-crashes. */
static void
restart_after_crash(struct instance *instance)
{
	const char *name = instance->pool->config->name;
	const struct restart_policy *policy = &instance->pool->config->restart;
	int64_t wait = backoff_after_crash(
	    instance->crashes, policy->delay, policy->delay_max, g_random_double());

	if (starts_suspended)
		return;
	if (policy->max_crashes && instance->crashes >= policy->max_crashes) {
		log_error("giving up: a worker of pool %s crashed %d times in a row (max-crashes); "
			  "the last time: %s",
		    name, instance->crashes, instance->last_error);
		audit(AUDIT_SUPERVISOR, "max_crashes_exceeded", NULL,
		    A_FIELDS(A_STR("pool", name), A_INT("crash_count", instance->crashes),
			A_INT("max_crashes", policy->max_crashes)));
		give_up();
		return;
	}
	if (wait) {
		log_info("pool %s tries again in %s", name, duration_text(wait).s);
		audit(AUDIT_SUPERVISOR, "backoff", NULL,
		    A_FIELDS(A_STR("pool", name), A_INT("ms", wait),
			A_INT("crash_count", instance->crashes)));
	}
	instance_start_after(instance, wait);
}

/*
 * A program that sends no heartbeats is no worker of ours and may hold a port, so its replacement
 * waits until it has exited.
 */
static bool
old_process_remains(const struct pool *pool)
{
	const struct process *p;

	EACH (p, processes)
		if (!p->instance && !p->liveness.timeout &&
		    g_strcmp0(p->pool, pool->config->name) == 0)
			return true;
	return false;
}

static void
on_launch_ready(void *arg)
{
	struct instance *instance = arg;
	struct launch *launch = g_steal_pointer(&instance->launch);
	struct pool *pool = instance->pool;
	const char *name = pool->config->name;
	g_autoptr(GError) err = NULL;

	if (starts_suspended)
		return;
	pool->restarts += instance->ever_started;
	instance->ever_started = true;
	instance->started_at = steady_now();
	instance->process = launch_worker(launch, pool->config, &err);
	if (instance->process) {
		instance->process->instance = instance;
		log_info("started worker %d of pool %s", instance->process->pid, name);
		audit(AUDIT_SUPERVISOR, "worker_spawned", NULL,
		    A_FIELDS(A_STR("pool", name), A_INT("pid", instance->process->pid),
			A_INT("crash_count", instance->crashes)));
		return;
	}
	note_crash(instance, err->message);
	log_warn("pool %s: %s", name, err->message);
	audit(AUDIT_SUPERVISOR, "worker_spawn_failed", NULL,
	    A_FIELDS(A_STR("pool", name), A_STR("error", err->message),
		A_INT("crash_count", instance->crashes)));
	restart_after_crash(instance);
}

static void
on_start_timer(evutil_socket_t fd, short what, void *arg)
{
	struct instance *instance = arg;

	instance->backoff = 0;
	if (!starts_suspended && !old_process_remains(instance->pool))
		instance->launch =
		    launch_prepare(workerd_path, instance->pool->config, on_launch_ready, instance);
}

struct instance *
instance_new(struct pool *pool)
{
	struct instance *instance = g_new0(struct instance, 1);

	instance->pool = pool;
	instance->timer = evtimer_new(supervisor.base, on_start_timer, instance);
	instance_start_after(instance, 0);
	return instance;
}

static void
restart_after_clean_exit(struct instance *instance)
{
	instance_start_after(instance,
	    backoff_after_exit(
		steady_now() - instance->started_at, instance->pool->config->restart.delay));
}

void
instance_replace(struct process *p)
{
	struct instance *instance = p->instance;

	release_process(instance);
	monitor_drain(p);
	restart_after_clean_exit(instance);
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
instance_on_exited(struct process *p, int status)
{
	struct instance *instance = p->instance;
	bool known = status != STATUS_UNKNOWN;
	bool expected = p->term_sent || (known ? status == 0 : !p->killed);
	g_autofree char *what = describe_exit(p, status);

	if (instance)
		release_process(instance);
	if (!expected)
		note_crash(instance, what);
	(expected ? log_info : log_warn)("pool %s: %s", p->pool, what);
	audit(AUDIT_SUPERVISOR, "worker_exited", NULL,
	    A_FIELDS(A_STR("pool", p->pool), A_INT("pid", p->pid),
		A_INT_IF(known && WIFEXITED(status), "code", WEXITSTATUS(status)),
		A_INT_IF(known && WIFSIGNALED(status), "signal", WTERMSIG(status)),
		A_BOOL("expected", expected),
		A_INT("crash_count", instance ? instance->crashes : 0),
		A_INT("run_duration_ms",
		    steady_now() - (instance ? instance->started_at : p->start))));
	if (instance && expected)
		restart_after_clean_exit(instance);
	else if (instance)
		restart_after_crash(instance);
}

void
instance_drain(struct instance *instance)
{
	struct process *p = instance->process;

	g_clear_pointer(&instance->launch, launch_cancel);
	if (p) {
		release_process(instance);
		monitor_drain(p);
	}
}

void
instance_free(void *arg)
{
	struct instance *instance = arg;

	g_clear_pointer(&instance->launch, launch_cancel);
	event_free(instance->timer);
	g_free(instance->last_error);
	g_free(instance);
}
