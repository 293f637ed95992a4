#include "supervisord/dispatch/workers.h"

#include "supervisord/jobs/run_as.h"
#include "supervisord/pool/process.h"

static GList *workers;

struct worker *
workers_add(struct peer *peer, struct process *process, struct worker_info *hello)
{
	struct worker *w = g_rc_box_new(struct worker);

	ASSERT_LOOP_THREAD();
	*w = (struct worker){ peer, process, hello, worker_info_ref(hello),
		.draining = hello->draining };
	peer->worker = w;
	workers = g_list_append(workers, w);
	return w;
}

void
workers_remove(struct worker *w)
{
	workers = g_list_remove(workers, w);
	w->peer->worker = NULL;
	w->peer = NULL;
	worker_unref(w);
}

int
worker_running_jobs(const struct worker *w)
{
	return w->busy[SLOT_USUAL] + w->busy[SLOT_ON_FAILURE] + w->busy[SLOT_UNCOUNTED];
}

bool
on_failure_slot_is_free(void)
{
	for (const GList *l = workers; l; l = l->next) {
		const struct worker *w = l->data;

		if (w->busy[SLOT_ON_FAILURE] + w->offered[SLOT_ON_FAILURE] > 0)
			return false;
	}
	return true;
}

bool
worker_runs_as_command(const struct worker *w, const char *task)
{
	return (w->info->kinds & task_kind(json_object_get(local_host()->tasks, task))) &&
	    (task_user(local_host(), task) ||
		!g_strv_contains((const char *const *)w->hello->tasks, task));
}

const GList *
workers_all(void)
{
	ASSERT_LOOP_THREAD();
	return workers;
}

struct worker *
worker_ref(struct worker *w)
{
	return g_rc_box_acquire(w);
}

static void
worker_clear(void *p)
{
	struct worker *w = p;

	worker_info_unref(w->hello);
	worker_info_unref(w->info);
}

void
worker_unref(struct worker *w)
{
	g_rc_box_release_full(w, worker_clear);
}

void
workers_ping(void)
{
	for (const GList *l = workers; l; l = l->next) {
		struct peer *peer = ((struct worker *)l->data)->peer;

		peer->notify(peer, "worker.ping", NULL);
	}
}
