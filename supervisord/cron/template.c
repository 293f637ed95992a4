#include <string.h>

#include "lib/base/error.h"
#include "supervisord/cron/template.h"
#include "supervisord/store/spec.h"

static const json_t *
task_here(const json_t *job, local_host_t *local)
{
	return job_task(job) != NULL ? json_object_get(local->tasks, job_task(job)) : NULL;
}

/* What admission has added to the job, and its lock's path as admission resolved it. */
static json_t *
local_knowledge(const json_t *job, const json_t *admitted)
{
	json_t *added = schedule_job(admitted), *value;
	const char *key;

	json_object_foreach ((json_t *)job, key, value)
		if (strcmp(key, "lock_path") != 0)
			json_object_del(added, key);
	return added;
}

json_t *
template_new(const json_t *args, struct admission *a, const struct peer *who, GError **err)
{
	g_autoptr(json_t) job = schedule_job(args);
	const json_t *task = task_here(job, local_host());

	if (json_object_get(job, "max_attempts") == NULL &&
	    json_object_get(task, "max_attempts") == NULL)
		set_int(job, "max_attempts", 1);
	if (!admission_init(a, job, who, err))
		return NULL;
	if (a->row.lane.host[0] != '\0')
		set_str(job, "host", a->row.lane.host);
	return json_pack(
	    "{so so}", "job", json_deep_copy(job), "task", local_knowledge(job, a->spec));
}

json_t *
template_decode(const char *job_text, const char *task_text, GError **err)
{
	g_autoptr(json_t) job = spec_decode(job_text);
	g_autoptr(json_t) task = spec_decode(task_text);

	if (job == NULL || task == NULL) {
		fail(err, ERR_INVALID, "its job is not as Drover stored it");
		return NULL;
	}
	if (!fields_check(FIELD_TABLES(job_fields), job, err) || !job_check(job, err) ||
	    !fields_check(FIELD_TABLES(job_fields), task, err))
		return NULL;
	return json_pack("{sO sO}", "job", job, "task", task);
}

const json_t *
template_job(const json_t *template)
{
	return json_object_get(template, "job");
}

const char *
template_home(const json_t *template)
{
	const char *host = get_str(template_job(template), "host");
	bool has_path = get_str(json_object_get(template, "task"), "lock_path") != NULL;

	return has_path && g_strcmp0(host, "any") != 0 ? host : NULL;
}

/* This host's file and file system are fresher than the template, where they apply. */
static json_t *
fields_here(const json_t *template, local_host_t *local)
{
	json_t *job = json_deep_copy(template_job(template));
	json_t *known = json_object_get(template, "task");
	const char *home = template_home(template);

	if (task_here(job, local) == NULL)
		json_object_update_missing(job, known);
	if (home != NULL && strcmp(home, local->host) != 0)
		set_str(job, "lock_path", get_str(known, "lock_path"));
	return job;
}

char *
template_on_failure(const json_t *template)
{
	g_autoptr(local_host_t) local = local_host_ref();
	g_autoptr(json_t) job = template != NULL ? fields_here(template, local) : NULL;
	const char *task = get_str(job, "on_failure");

	if (task == NULL && job != NULL)
		task = get_str(task_here(job, local), "on_failure");
	return g_strdup(task != NULL ? task : local->on_failure);
}

bool
template_admission(
    struct admission *a, const schedule_t *s, int64_t tick, const struct peer *who, GError **err)
{
	g_autoptr(local_host_t) local = local_host_ref();
	g_autoptr(json_t) job = fields_here(s->template, local);

	set_str(job, "name", s->name);
	set_str(job, "schedule", s->name);
	set_time(job, "tick", tick);
	if (!admission_init(a, job, who, err))
		return false;
	if (s->overlap != OVERLAP_QUEUE || a->lock != NULL)
		return true;

	/* A job that is let wait must have something to wait for. */
	admission_clear(a);
	json_object_set_new(job, "lock", value_printf("schedule:%s", s->name));
	set_str(job, "on_conflict", "wait");
	return admission_init(a, job, who, err);
}
