#include <string.h>

#include "lib/cron/cron.h"
#include "lib/cron/zone.h"
#include "proto/job.h"
#include "proto/schedule.h"
#include "supervisord/config/schedule.h"
#include "supervisord/config/task.h"
#include "supervisord/config/task_keys.h"

#define SCHEDULE_NAME_MAX (NAME_MAX_BYTES - strlen(SCHEDULE_TASK_PREFIX))

static const struct field when_fields[] = {
	{ "expr", FIELD_TEXT, "EXPR", "when it fires", .min = 1, .max = 1000, .option = "when" },
	{ 0 },
};

static bool
is_schedule_key(const char *key)
{
	return field_by_key(FIELD_TABLES(schedule_time_fields, schedule_policy_fields), key);
}

const json_t *
schedule_section_base(const struct config_file *file, const struct section *s)
{
	const char *name = get_str(s->values, "task");
	const struct section *task = name ? section_find(file, &task_section, name) : NULL;

	return task ? task->values : NULL;
}

json_t *
schedule_section_task(const struct config_file *file, const struct section *s)
{
	json_t *task = task_local_keys(schedule_section_base(file, s)), *value;
	g_autoptr(json_t) own = task_local_keys(s->values);
	const char *key;

	json_object_foreach (own, key, value) {
		if (json_is_object(json_object_get(task, key))) /* env adds to the task's */
			json_object_update(json_object_get(task, key), value);
		else if (!is_schedule_key(key) && strcmp(key, "task") != 0)
			json_object_set(task, key, value);
	}
	json_object_del(task, "shared");
	/* The launcher takes even the limits from the file, and nothing from the job. */
	if (get_str(task, "user")) {
		g_autoptr(json_t) how = task_defaults(schedule_section_base(file, s));

		json_object_update_new(how, task_defaults(s->values));
		job_copy_fields(task, how, JOB_FIELD_HOW_IT_RUNS);
	}
	return task;
}

json_t *
schedule_section_args(const struct section *s)
{
	json_t *args = task_defaults(s->values), *value;
	const char *key;

	json_object_foreach (s->values, key, value)
		if (is_schedule_key(key) || strcmp(key, "task") == 0)
			json_object_set_new(args, key, json_deep_copy(value));
	set_str(args, "name", s->name);
	if (!get_str(args, "task"))
		json_object_set_new(args, "task", value_printf(SCHEDULE_TASK_PREFIX "%s", s->name));
	return args;
}

static bool
check_name(const struct config_file *file, const struct section *s, GError **err)
{
	g_autofree char *task = g_strconcat(SCHEDULE_TASK_PREFIX, s->name, NULL);

	if (strlen(s->name) > SCHEDULE_NAME_MAX)
		return section_fail(s, NULL, err, "its name is over %zu bytes", SCHEDULE_NAME_MAX);
	return !section_find(file, &task_section, task) ||
	    section_fail(s, NULL, err, "it needs the name of [task %s]; rename one", task);
}

/* Fills in this host's zone, so that another host reads the times in the same way. */
static bool
check_times(struct section *s, GError **err)
{
	const char *given = get_str(s->values, "tz"), *expr = get_str(s->values, "expr");
	g_autofree char *zone = given ? g_strdup(given) : zone_of_host();

	if (!expr)
		return section_fail(s, NULL, err, "add a line such as \"when = 30 2 * * *\"");
	if (!zone)
		return section_fail(s, NULL, err,
		    "this host's time zone has no name; add a line such as \"tz = Europe/Berlin\"");

	g_autoptr(GTimeZone) found = zone_open(zone, err);
	g_autoptr(cron_t) cron = found ? cron_parse_for(s->name, expr, zone, err) : NULL;

	if (!cron)
		return section_blame(s, found ? "expr" : "tz", err);
	set_str(s->values, "tz", zone);
	return true;
}

static bool
check_action(const struct config_file *file, const struct section *s, GError **err)
{
	const json_t *v = s->values, *base = schedule_section_base(file, s);

	if (get_str(v, "shell"))
		return section_fail(s, "shell", err, "write command in place of shell");
	if (!!get_str(v, "task") + !!get_str(v, "command") + !!get_str(v, "url") != 1)
		return section_fail(s, NULL, err, "give it exactly one of task, command and url");
	return task_check_options(s, base ? base : v, err);
}

static bool
check_schedule(struct config_file *file, struct section *s, GError **err)
{
	if (!check_name(file, s, err) || !check_times(s, err) || !check_action(file, s, err))
		return false;

	g_autoptr(json_t) args = schedule_section_args(s);

	return schedule_check(args, err) || section_blame(s, NULL, err);
}

const struct section_kind schedule_section = {
	.word = "schedule",
	.named = true,
	.tables = { when_fields, command_fields, user_fields, schedule_time_fields,
	    schedule_policy_fields, job_fields },
	.check = check_schedule,
};
