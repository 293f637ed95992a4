#include "supervisord/cron/template.h"
#include "proto/error.h"
#include "supervisord/store/spec.h"

static const json_t *
task_here(const json_t *job, site_t *site)
{
	return job_task(job) != NULL ? json_object_get(site->tasks, job_task(job)) : NULL;
}

/* Without what concerns its process, which is for the host that runs it to say. */
static json_t *
task_defaults(const json_t *task)
{
	static const char *const left_out[] = { "cwd", "env", "env_file", "lock_path" };
	json_t *defaults = schedule_job(task);

	for (size_t i = 0; i < G_N_ELEMENTS(left_out); i++)
		json_object_del(defaults, left_out[i]);
	return defaults;
}

json_t *
template_new(const json_t *args, struct admission *a, const struct peer *who, GError **err)
{
	g_autoptr(json_t) job = schedule_job(args);
	const json_t *task = task_here(job, here());

	if (json_object_get(job, "max_attempts") == NULL &&
	    json_object_get(task, "max_attempts") == NULL)
		set_int(job, "max_attempts", 1);
	if (!admission_init(a, job, who, err))
		return NULL;
	if (a->entry.lane.host[0] != '\0')
		set_str(job, "host", a->entry.lane.host);
	if (get_str(a->spec, "lock_path") != NULL)
		set_str(job, "lock_path", get_str(a->spec, "lock_path"));
	return json_pack("{so so}", "job", json_deep_copy(job), "task", task_defaults(task));
}

json_t *
template_decode(const char *text, GError **err)
{
	g_autoptr(json_t) template = spec_decode(text);
	json_t *job = json_object_get(template, "job"), *task = json_object_get(template, "task");

	if (!json_is_object(job) || !json_is_object(task)) {
		fail(err, ERR_INVALID, "its job is not as Drover stored it");
		return NULL;
	}
	if (!fields_check(FIELD_TABLES(job_fields), job, err) || !job_check(job, err) ||
	    !fields_check(FIELD_TABLES(job_fields), task, err))
		return NULL;
	return g_steal_pointer(&template);
}

const json_t *
template_job(const json_t *template)
{
	return json_object_get(template, "job");
}

/* This host's file is likely to be fresher than the template's copy. */
static const char *
text_option(const json_t *template, site_t *site, const char *key)
{
	const json_t *job = template_job(template), *task = task_here(job, site);

	if (get_str(job, key) != NULL)
		return get_str(job, key);
	return get_str(task != NULL ? task : json_object_get(template, "task"), key);
}

const char *
template_on_failure(const json_t *template, site_t *site)
{
	const char *task = text_option(template, site, "on_failure");

	return task != NULL ? task : site->on_failure;
}

bool
template_admission(
    struct admission *a, const schedule_t *s, int64_t tick, const struct peer *who, GError **err)
{
	g_autoptr(site_t) site = site_get();
	g_autoptr(json_t) job = json_deep_copy(template_job(s->template));

	if (task_here(job, site) == NULL)
		json_object_update_missing(job, json_object_get(s->template, "task"));
	set_str(job, "name", s->name);
	set_str(job, "schedule", s->name);
	set_time(job, "tick", tick);

	/* A job that is let wait must wait for something.  A lock of its own serves as well. */
	if (s->overlap == OVERLAP_QUEUE && get_str(job, "lock_path") == NULL &&
	    text_option(s->template, site, "lock") == NULL) {
		json_object_set_new(job, "lock", value_printf("schedule:%s", s->name));
		set_str(job, "on_conflict", "wait");
	}
	return admission_init(a, job, who, err);
}
