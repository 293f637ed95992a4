#include "supervisord/jobs/task_defaults.h"

#include <pthread.h>

#include "supervisord/config/task_keys.h"
#include "supervisord/store/spec.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* guards the next two */
static json_t *shared;					  /* {NAME: defaults} */
static int64_t read_at;					  /* steady */
static _Atomic unsigned version;

static json_t *
copy_shared(const char *task)
{
	pthread_mutex_lock(&mutex);

	json_t *copy = json_deep_copy(json_object_get(shared, task));

	pthread_mutex_unlock(&mutex);
	return copy;
}

json_t *
task_defaults_for(local_host_t *local, const char *task)
{
	const json_t *own = json_object_get(local->tasks, task);
	g_autoptr(json_t) from_store = copy_shared(task);
	const char *key;
	json_t *value;

	/* Of the hosts that share a task, the one that changed it last speaks for all. */
	if (!own || (from_store && get_bool(own, "shared")))
		return g_steal_pointer(&from_store);

	json_t *defaults = task_defaults(own);

	json_object_foreach (from_store, key, value)
		if (!json_object_get(defaults, key) && !job_has_rival(defaults, key))
			json_object_set(defaults, key, value);
	return defaults;
}

/* The rows come oldest first, so the one that holds replaces the others of its name. */
static void
add_task(const struct cell *column, void *tasks)
{
	json_object_set_new(tasks, column[0].p, spec_decode(column[1].p));
}

void
shared_tasks_read(struct db *db)
{
	if (!db->shared)
		return;

	g_autoptr(json_t) tasks = json_object();
	int64_t began = steady_now();

	db_each(db, "shared_tasks", NULL, add_task, tasks);
	if (db->fault)
		return;
	/* The reader sees the store as it was when its transaction began. */
	if (!db->writable)
		began = db->began_at;
	pthread_mutex_lock(&mutex);
	if (began >= read_at) {
		version += shared ? !json_equal(tasks, shared) : json_object_size(tasks) > 0;
		json_decref(shared);
		shared = g_steal_pointer(&tasks);
		read_at = began;
	}
	pthread_mutex_unlock(&mutex);
}

void
shared_tasks_refresh(struct db *db)
{
	pthread_mutex_lock(&mutex);

	bool fresh = !db->shared || (shared && steady_now() - read_at < SHARED_TASKS_MAX_AGE);

	pthread_mutex_unlock(&mutex);
	if (!fresh)
		shared_tasks_read(db);
}

unsigned
shared_tasks_version(void)
{
	return version;
}

void
shared_tasks_free(void)
{
	g_clear_pointer(&shared, json_decref);
}
