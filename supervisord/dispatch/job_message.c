#include "supervisord/dispatch/job_message.h"

#include <inttypes.h>
#include <string.h>

#include "supervisord/base/log.h"
#include "supervisord/dispatch/recovery.h"
#include "supervisord/dispatch/secret.h"
#include "supervisord/jobs/params_body.h"
#include "supervisord/jobs/run_as.h"

/* The task's command is sent as a shell command.  The job's own options win over the task's. */
static void
add_task_command(json_t *message, const json_t *spec, const json_t *task)
{
	json_t *env = json_object_get(task, "env");

	job_copy_fields(message, task, JOB_FIELD_FROM_TASK_HOST);
	job_copy_fields(message, spec, JOB_FIELD_FROM_TASK_HOST);
	json_object_set(message, "shell", json_object_get(task, "command"));
	if (env && json_object_get(spec, "env")) {
		env = json_copy(env);
		json_object_update(env, json_object_get(spec, "env"));
		json_object_set_new(message, "env", env);
	}
}

/* The worker gets what it would for a job with --url, and so no option that is for a process. */
static void
add_task_request(json_t *message, const json_t *task)
{
	for (const struct field *f = job_fields; f->key; f++)
		if (f->flags & JOB_FIELD_PROCESS_ONLY)
			json_object_del(message, f->key);
	json_object_del(message, "task");
	json_object_set(message, "url", json_object_get(task, "url"));
	job_copy_fields(message, task, JOB_FIELD_HTTP_ONLY);
}

/* The launcher has the rest from the file.  The keeper only needs to know the limits. */
static void
add_launch(json_t *message, const struct job *job, const json_t *task)
{
	g_autofree char *secret = secret_of_attempt((struct attempt_id){ job->id, job->attempt });

	job_copy_fields(message, task, JOB_FIELD_HOW_IT_RUNS);
	json_object_del(message, "env");
	set_str(message, "run_as", get_str(task, "user"));
	set_str(message, "secret", secret);
}

/* Why this worker must not be given the job, or NULL. */
static char *
find_obstacle(struct job *job, const struct worker *worker)
{
	const char *name = need_of_lane(&job->lane).task;
	const struct field *limit =
	    name ? job_find_field(job_spec(job), JOB_FIELD_TREE_LIMIT) : NULL;
	g_autoptr(GError) err = NULL;

	/* SQL and other hosts do not know that it has a user here. */
	if (!run_as_check_spec(local_host(), name, job_spec(job), &err))
		return g_strdup(err->message);
	if (!limit || strcmp(name, "noop") == 0 || worker_runs_as_command(worker, name))
		return NULL;

	g_autofree char *option = field_option(limit);

	return g_strdup_printf("--%s is for commands, and %s is a handler in a worker; submit it "
			       "without, or limit that worker",
	    option, name);
}

static json_t *
make_message(struct job *job, const struct worker *worker)
{
	const json_t *spec = job_spec(job);
	struct need need = need_of_lane(&job->lane);
	const json_t *task = need.task ? json_object_get(local_host()->tasks, need.task) : NULL;
	bool from_file = task && worker_runs_as_command(worker, need.task);
	bool is_request = need.kind == NEED_HTTP || (from_file && get_str(task, "url"));
	json_t *message = json_object();

	job_copy_fields(message, spec, JOB_FIELD_TO_WORKER);
	params_to_body(message);
	set_int(message, "id", job->id);
	set_int(message, "attempt", job->attempt);
	set_str(message, "queue", job->lane.queue);
	set_int(message, "timeout_ms", job_timeout(local_host(), spec));
	set_int(message, "kill_grace_ms", local_host()->kill_grace);
	if (need.shell_jobs)
		set_bool(message, "guarded", true);
	if (need.kind == NEED_TASK)
		set_str(message, "task", need.task);
	if (is_request && get_str(spec, "http_key")) /* see admission.c and restore.c */
		set_str(message, "http_key", get_str(spec, "http_key"));
	else if (is_request)
		json_object_set_new(
		    message, "http_key", value_printf("%s-%" PRId64, recovery_store_id(), job->id));
	if (need.kind == NEED_COMMAND && !get_str(spec, "cwd") && get_str(spec, "lock_path"))
		set_str(message, "cwd", get_str(spec, "lock_path"));
	if (get_str(task, "user"))
		add_launch(message, job, task);
	else if (from_file && is_request)
		add_task_request(message, task);
	else if (from_file)
		add_task_command(message, spec, task);
	return message;
}

void
job_message_send(struct attempt *a, struct worker *worker, enum slot_kind slot)
{
	struct job *job = a->job;
	g_autofree char *obstacle = find_obstacle(job, worker);

	if (json_object_size(job_spec(job)) == 0) {
		attempt_give_back(a, OUTCOME_UNRECOVERABLE,
		    "its stored options are not JSON in UTF-8; submit it anew");
	} else if (obstacle) {
		attempt_give_back(a, OUTCOME_UNRECOVERABLE, obstacle);
	} else {
		g_autoptr(json_t) message = make_message(job, worker);

		a->slot = slot;
		log_debug("job %" PRId64 " (%s): attempt %" PRId64 " goes to worker %d", job->id,
		    job->name, job->attempt, worker->peer->pid);
		attempt_attach(a, worker);
		worker->peer->notify(worker->peer, "job.run", message);
	}
}
