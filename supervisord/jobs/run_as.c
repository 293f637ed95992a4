#include "supervisord/jobs/run_as.h"

#include "lib/base/error.h"
#include "proto/job.h"

static const json_t *
find_task(local_host_t *local, const char *task)
{
	return task ? json_object_get(local->tasks, task) : NULL;
}

const char *
task_user(local_host_t *local, const char *task)
{
	return get_str(find_task(local, task), "user");
}

bool
task_is_for_handler(local_host_t *local, const char *task)
{
	const json_t *section = find_task(local, task);

	return task && !get_str(section, "command") && !get_str(section, "url");
}

bool
run_as_keeps_default(local_host_t *local, const char *task, const char *key, const json_t *value)
{
	if (!task_user(local, task) || !job_field_has(key, JOB_FIELD_HOW_IT_RUNS))
		return true;
	return !job_field_has(key, JOB_FIELD_TO_WORKER) &&
	    json_equal(value, json_object_get(find_task(local, task), key));
}

/* A value that the task has too may have come from the task, by a schedule or another host. */
bool
run_as_check_spec(local_host_t *local, const char *task, const json_t *spec, GError **err)
{
	/* The job of a [schedule] is the file's own. */
	const char *user = get_str(spec, "file_task") ? NULL : task_user(local, task);

	for (const struct field *f = job_fields; user && f->key; f++) {
		const json_t *value = json_object_get(spec, f->key);

		if (!(f->flags & JOB_FIELD_HOW_IT_RUNS) || !value ||
		    json_equal(value, json_object_get(find_task(local, task), f->key)))
			continue;

		g_autofree char *option = field_option(f);

		return fail(err, ERR_FORBIDDEN,
		    "the task %s runs as %s, so only the configuration file may set how it runs; "
		    "submit it without --%s",
		    task, user, option);
	}
	/* job_check() cannot see this, since the spec gets none of those keys from the task. */
	if (user && get_bool(find_task(local, task), "leave_running") &&
	    job_find_field(spec, JOB_FIELD_GROUP_LOCK))
		return fail(err, ERR_INVALID,
		    "the task %s has leave_running, which does not go with a lock", task);
	return true;
}

bool
remote_worker_may_run(local_host_t *local, const struct need *need)
{
	return !need->shell_jobs && task_is_for_handler(local, need->task);
}
