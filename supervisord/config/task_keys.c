#include "supervisord/config/task_keys.h"
#include "proto/job.h"

bool
task_key_is_default(const char *key)
{
	const struct field *f = field_by_key(FIELD_TABLES(job_fields), key);

	return f &&
	    !(f->flags & (JOB_FIELD_FROM_TASK_HOST | JOB_FIELD_GROUP_ACTION | JOB_FIELD_HTTP_ONLY));
}

static json_t *
select_keys(const json_t *task, bool defaults)
{
	json_t *selected = json_object(), *value;
	const char *key;

	json_object_foreach ((json_t *)task, key, value)
		if (task_key_is_default(key) == defaults)
			json_object_set_new(selected, key, json_deep_copy(value));
	return selected;
}

json_t *
task_defaults(const json_t *task)
{
	return select_keys(task, true);
}

json_t *
task_local_keys(const json_t *task)
{
	return select_keys(task, false);
}

bool
task_runs_something(const json_t *task)
{
	return get_str(task, "command") || get_str(task, "url");
}

static bool
refuse_options(const struct section *s, unsigned flag, const char *needed, GError **err)
{
	const struct field *f = job_find_field(s->values, flag);
	g_autofree char *option = f ? g_strdelimit(field_option(f), "-", '_') : NULL;

	return !f ||
	    section_fail(
		s, f->key, err, "%s is only for what has a line \"%s = ...\"", option, needed);
}

bool
task_check_options(const struct section *s, const json_t *runs, GError **err)
{
	g_autoptr(json_t) spec = json_copy(s->values);

	if (get_str(runs, "command") && get_str(runs, "url"))
		return section_fail(s, "url", err, "url does not go with command; remove one");
	if (!get_str(runs, "command") && !refuse_options(s, JOB_FIELD_PROCESS_ONLY, "command", err))
		return false;
	if (!get_str(s->values, "url") && !refuse_options(s, JOB_FIELD_HTTP_ONLY, "url", err))
		return false;
	set_str(spec, "name", s->name);
	return job_check(spec, err) || section_blame(s, NULL, err);
}
