#include "supervisord/dispatch/publish.h"

#include "supervisord/dispatch/claim_request.h"
#include "supervisord/dispatch/lease.h"
#include "supervisord/dispatch/unserved.h"
#include "supervisord/jobs/run_as.h"

/*
 * A handler cannot stand in for a task with a user.  A restricted one, which is another user's or
 * remote, cannot stand in for any task that the file runs.
 */
static bool
may_handle(const char *task, bool is_restricted)
{
	return is_restricted ? task_is_for_handler(local_host(), task) :
			       !task_user(local_host(), task);
}

static bool
is_too_old_for(const struct worker_info *info, const json_t *task)
{
	return info->revision < WORKER_REVISION &&
	    (get_str(task, "user") || job_needs_new_worker(task));
}

/* A worker can also run each task of the file that is of its kinds, if it knows the options. */
static struct worker_info *
add_file_tasks(struct worker_info info, bool is_restricted)
{
	g_autoptr(GPtrArray) tasks = g_ptr_array_new();
	const char *name;
	json_t *task;

	for (char **own = info.tasks; *own; own++)
		if (may_handle(*own, is_restricted))
			g_ptr_array_add(tasks, *own);
	json_object_foreach (local_host()->tasks, name, task)
		if ((info.kinds & task_kind(task)) && !is_too_old_for(&info, task) &&
		    (get_str(task, "user") ||
			!g_strv_contains((const char *const *)info.tasks, name)))
			g_ptr_array_add(tasks, (char *)name);
	g_ptr_array_add(tasks, NULL);
	info.tasks = (char **)tasks->pdata;
	return worker_info_copy(&info);
}

void
worker_describe(struct worker *w)
{
	struct worker_info info = *w->hello;

	info.pool = (char *)pool_name(w->process);
	info.pid = pool_pid(w->process);
	info.planned = false;
	if (pool_user(w->process)) {
		info.kinds = 0;
		info.allow_shell_jobs = false;
	}
	worker_info_unref(w->info);
	w->info = add_file_tasks(info, pool_user(w->process) || w->peer->address);
}

static bool
pool_has_worker(const char *pool)
{
	for (const GList *l = workers_all(); l; l = l->next) {
		const struct worker *w = l->data;

		if (!w->draining && g_strcmp0(w->info->pool, pool) == 0)
			return true;
	}
	return false;
}

static int
slots_of_pool(const GArray *pools, const char *name)
{
	for (guint i = 0; i < pools->len; i++) {
		const struct planned_pool *pool = &g_array_index(pools, struct planned_pool, i);

		if (g_strcmp0(pool->name, name) == 0 && !pool->has_command)
			return pool->slots;
	}
	return 0;
}

/* A pool whose workers are all away is listed in their place, so that submits are not refused. */
static void
add_planned_pools(GPtrArray *list, const GArray *pools)
{
	for (guint i = 0; i < pools->len; i++) {
		const struct planned_pool *pool = &g_array_index(pools, struct planned_pool, i);

		/* What a pool's own command can run is not known until it says hello. */
		if (pool->has_command || pool_has_worker(pool->name))
			continue;
		g_ptr_array_add(list,
		    add_file_tasks(
			(struct worker_info){
			    .pool = (char *)pool->name,
			    .slots = pool->slots,
			    .queues = pool->queues,
			    .tasks = (char *[]){ NULL },
			    .kinds = ALL_KINDS,
			    .revision = WORKER_REVISION,
			    .allow_shell_jobs = pool->allow_shell_jobs,
			    .planned = true,
			},
			false));
	}
}

static GPtrArray *
describe_crashing_pools(void)
{
	g_autoptr(GArray) pools = pool_crashing();
	GPtrArray *list = worker_info_array_new();

	for (guint i = 0; i < pools->len; i++) {
		const struct crashing_pool *pool = &g_array_index(pools, struct crashing_pool, i);

		g_ptr_array_add(list,
		    worker_info_copy(&(struct worker_info){ .pool = (char *)pool->name,
			.queues = pool->queues,
			.last_error = (char *)pool->last_error }));
	}
	return list;
}

void
workers_publish(void)
{
	g_autoptr(GPtrArray) crashing = describe_crashing_pools();
	g_autoptr(GArray) pools = pool_planned();
	g_autoptr(GPtrArray) list = worker_info_array_new();

	for (const GList *l = workers_all(); l; l = l->next) {
		struct worker *w = l->data;
		struct worker_info info = *w->info;

		info.draining = w->draining;
		w->pool_slots = slots_of_pool(pools, info.pool);
		g_ptr_array_add(list, worker_info_copy(&info));
	}
	add_planned_pools(list, pools);
	local_host_set_workers(list, crashing);
	lease_renew();
	unserved_note_workers();
	claim_request();
}
