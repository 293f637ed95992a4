#include "supervisord/cron/template.h"

#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "proto/schedule.h"
#include "supervisord/jobs/local_host.h"
#include "supervisord/jobs/task_defaults.h"
#include "supervisord/jobs/token_bounds.h"
#include "supervisord/store/spec.h"

/* The job's task as this host defines it, or NULL. */
static const json_t *
local_task(const json_t *spec, local_host_t *local)
{
	return job_task(spec) != NULL ? json_object_get(local->tasks, job_task(spec)) : NULL;
}

/* The options that admission added to the spec, and lock_path as admission resolved it. */
static json_t *
options_added(const json_t *spec, const json_t *admitted)
{
	json_t *added = schedule_job(admitted), *value;
	const char *key;

	json_object_foreach ((json_t *)spec, key, value)
		if (strcmp(key, "lock_path") != 0)
			json_object_del(added, key);
	return added;
}

/* By default a failed run is not retried, since the next tick will run the job again. */
static void
default_to_one_attempt(json_t *spec, const json_t *defaults)
{
	if (json_object_get(spec, "max_attempts") == NULL &&
	    json_object_get(defaults, "max_attempts") == NULL)
		set_int(spec, "max_attempts", SCHEDULE_MAX_ATTEMPTS);
}

void
template_init_declared(struct job_template *t, const json_t *args, json_t *defaults)
{
	const char *key;
	json_t *value;

	*t = (struct job_template){ schedule_job(args), json_object(),
		get_int(args, "jitter_ms", 0) };
	default_to_one_attempt(t->spec, defaults);
	/* They serve a run by hand or an alarm on another host, where the path would be wrong. */
	json_object_foreach (defaults, key, value)
		if (strcmp(key, "lock_path") != 0 && !job_has_rival(t->spec, key))
			json_object_set_new(t->from_host, key, json_deep_copy(value));
}

bool
template_init(struct job_template *t, const json_t *args, struct admission *a,
    const struct peer *who, GError **err)
{
	g_autoptr(json_t) spec = schedule_job(args);
	g_autoptr(json_t) defaults =
	    job_task(spec) != NULL ? task_defaults_for(local_host(), job_task(spec)) : NULL;

	*t = (struct job_template){ 0 };
	default_to_one_attempt(spec, defaults);
	if (!admission_init(a, spec, who, err))
		return false;
	if (a->debounce_key && who != NULL && who->token != NULL &&
	    !token_check_scheduled_debounce(who->token, err))
		return false;
	if (a->row.lane.host[0] != '\0')
		set_str(spec, "host", a->row.lane.host);
	*t = (struct job_template){ json_deep_copy(spec), options_added(spec, a->spec),
		get_int(args, "jitter_ms", 0) };
	return true;
}

/*
 * A host of release 0.1 would ignore a new column, and make ticks at other times than the rest.  A
 * key in the spec that it does not know makes it leave the schedule alone.
 */
char *
template_encode(const struct job_template *t)
{
	g_autoptr(json_t) spec = json_copy(t->spec);

	if (t->jitter > 0)
		set_int(spec, "jitter_ms", t->jitter);
	return spec_encode(spec);
}

bool
template_decode(
    struct job_template *t, const char *spec_text, const char *from_host_text, GError **err)
{
	g_autoptr(json_t) spec = spec_decode(spec_text);
	g_autoptr(json_t) from_host = spec_decode(from_host_text);

	*t = (struct job_template){ 0 };
	if (spec == NULL || from_host == NULL)
		return fail(err, ERR_INVALID, "its job is not as Drover stored it");

	int64_t jitter = CLAMP(get_int(spec, "jitter_ms", 0), 0, DURATION_MAX);

	json_object_del(spec, "jitter_ms");
	if (!fields_check(FIELD_TABLES(job_fields), spec, err) || !job_check(spec, err) ||
	    !fields_check(FIELD_TABLES(job_fields), from_host, err))
		return false;
	*t = (struct job_template){ json_incref(spec), json_incref(from_host), jitter };
	return true;
}

void
template_clear(struct job_template *t)
{
	g_clear_pointer(&t->spec, json_decref);
	g_clear_pointer(&t->from_host, json_decref);
}

const char *
template_home(const struct job_template *t)
{
	const char *host = get_str(t->spec, "host");
	bool has_path = get_str(t->from_host, "lock_path") != NULL;

	return has_path && g_strcmp0(host, "any") != 0 ? host : NULL;
}

/*
 * What was recorded is used only where this host cannot find out for itself, because its own
 * configuration and file system are more recent.
 */
json_t *
template_local_spec(const struct job_template *t)
{
	g_autoptr(local_host_t) local = local_host_ref();
	json_t *spec = json_deep_copy(t->spec);
	const char *home = template_home(t);

	if (local_task(spec, local) == NULL)
		json_object_update_missing(spec, t->from_host);
	if (home != NULL && strcmp(home, local->host) != 0)
		set_str(spec, "lock_path", get_str(t->from_host, "lock_path"));
	return spec;
}

char *
template_on_failure(const struct job_template *t)
{
	g_autoptr(local_host_t) local = local_host_ref();
	g_autoptr(json_t) spec = t->spec != NULL ? template_local_spec(t) : NULL;
	const char *task = get_str(spec, "on_failure");

	if (task == NULL && spec != NULL)
		task = get_str(local_task(spec, local), "on_failure");
	return g_strdup(task != NULL ? task : local->on_failure);
}
