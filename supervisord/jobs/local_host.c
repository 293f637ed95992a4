#include "supervisord/jobs/local_host.h"

#include <pthread.h>

#include "lib/base/clock.h"
#include "supervisord/base/advice.h"

#define HTTP_TIMEOUT (30 * SECOND)

static struct local_host *current;
/* Guards current, and the count of references to each local. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void
local_host_clear(void *p)
{
	struct local_host *local = p;

	g_free(local->dir);
	g_free(local->host);
	g_free(local->node);
	g_free(local->on_failure);
	json_decref(local->tasks);
	g_ptr_array_unref(local->workers);
	g_ptr_array_unref(local->crashing);
}

local_host_t *
local_host_ref(void)
{
	pthread_mutex_lock(&mutex);

	local_host_t *local = g_rc_box_acquire(current);

	pthread_mutex_unlock(&mutex);
	return local;
}

void
local_host_unref(local_host_t *local)
{
	pthread_mutex_lock(&mutex);
	g_rc_box_release_full((void *)local, local_host_clear);
	pthread_mutex_unlock(&mutex);
}

local_host_t *
local_host_for(struct db *db)
{
	return db_keep(db, (void *)local_host_ref(), (GDestroyNotify)local_host_unref);
}

int64_t
job_timeout(local_host_t *local, const json_t *spec)
{
	const char *task = task_of_spec(spec);
	bool is_request = get_str(task ? json_object_get(local->tasks, task) : spec, "url");

	return get_int(spec, "timeout_ms", is_request ? HTTP_TIMEOUT : local->default_timeout);
}

local_host_t *
local_host(void)
{
	ASSERT_LOOP_THREAD();
	return current;
}

static void
replace_current(struct local_host *next)
{
	ASSERT_LOOP_THREAD();
	struct local_host *old = current;

	pthread_mutex_lock(&mutex);
	current = next;
	pthread_mutex_unlock(&mutex);
	if (old)
		local_host_unref(old);
}

static GPtrArray *
copy_workers(const GPtrArray *workers)
{
	GPtrArray *copy = worker_info_array_new();

	for (guint i = 0; workers && i < workers->len; i++)
		g_ptr_array_add(copy, worker_info_copy(workers->pdata[i]));
	return copy;
}

/*
 * Copies all that the draft borrows.  JSON is copied too, as its reference counts are not atomic.
 */
static void
publish(struct local_host draft)
{
	draft.dir = g_strdup(draft.dir);
	draft.host = g_strdup(draft.host);
	draft.node = g_strdup(draft.node);
	draft.on_failure = g_strdup(draft.on_failure);
	draft.tasks = json_deep_copy(draft.tasks);
	draft.workers = copy_workers(draft.workers);
	draft.crashing = copy_workers(draft.crashing);
	replace_current(g_rc_box_dup(sizeof draft, &draft));
}

void
local_host_configure(const struct queue_config *c, const char *node)
{
	g_autoptr(json_t) no_tasks = json_object();

	publish((struct local_host){
	    .dir = current ? current->dir : (char *)c->dir,
	    .host = current ? current->host : (char *)c->host,
	    .node = current ? current->node : (char *)node,
	    .ctl = advice_ctl(),
	    .lease = c->lease,
	    .heartbeat_timeout = c->heartbeat_timeout,
	    .kill_grace = c->kill_grace,
	    .default_timeout = c->default_timeout,
	    .retention = c->retention,
	    .on_failure = (char *)c->on_failure,
	    .no_worker = c->no_worker,
	    .tasks = c->tasks ? (json_t *)c->tasks : no_tasks,
	    .workers = current ? current->workers : NULL,
	    .crashing = current ? current->crashing : NULL,
	});
}

void
local_host_set_workers(const GPtrArray *workers, const GPtrArray *crashing)
{
	struct local_host draft = *current;

	draft.workers = (GPtrArray *)workers;
	draft.crashing = (GPtrArray *)crashing;
	publish(draft);
}

void
local_host_free(void)
{
	replace_current(NULL);
}
