#include <string.h>

#include "proto/job.h"
#include "supervisord/config/task.h"
#include "supervisord/config/task_keys.h"

static const struct field task_fields[] = {
	{ "shared", FIELD_BOOL, NULL,
	    "its defaults apply to submits from every host, and from SQL" },
	{ "webhook_secret_file", FIELD_PATH, "FILE", "the secret that signs its webhooks" },
	{ 0 },
};

/* A request's options are allowed here, although a submit of the task cannot give them. */
static const struct field *
find_refused_option(const json_t *task)
{
	for (const struct field *f = job_fields; f->key; f++)
		if ((f->flags & JOB_FIELD_NOT_IN_TASK) && !(f->flags & JOB_FIELD_HTTP_ONLY) &&
		    strcmp(f->key, "url") != 0 && json_object_get(task, f->key))
			return f;
	return NULL;
}

static bool
check_task(struct config_file *file, struct section *s, GError **err)
{
	const struct field *refused = find_refused_option(s->values);

	if (strcmp(s->name, "noop") == 0)
		return section_fail(s, NULL, err, "noop is built in; give this task another name");
	if (refused)
		return section_fail(
		    s, refused->key, err, "a task cannot set %s; remove that line", refused->key);
	if (get_bool(s->values, "shared") && get_str(s->values, "lock_path"))
		return section_fail(s, "lock_path", err,
		    "a path belongs to one host, so a shared task cannot lock it; use lock = KEY");
	return task_check_options(s, s->values, err);
}

const struct section_kind task_section = {
	.word = "task",
	.named = true,
	.tables = { command_fields, user_fields, task_fields, job_fields },
	.check = check_task,
};
