#include <string.h>

#include "proto/job.h"
#include "supervisord/config/task.h"

static bool
check_task(struct config_file *file, struct section *s, GError **err)
{
	g_autoptr(json_t) spec = json_copy(s->values);
	const struct field *refused = job_find_field(spec, JOB_FIELD_NOT_IN_TASK);

	if (strcmp(s->name, "noop") == 0)
		return section_fail(s, NULL, err, "noop is built in; give this task another name");
	if (json_object_del(spec, "command") < 0)
		return section_fail(
		    s, NULL, err, "it has no command; add a line \"command = ...\"");
	if (refused)
		return section_fail(
		    s, refused->key, err, "a task cannot set %s; remove that line", refused->key);
	set_str(spec, "name", s->name);
	return job_check(spec, err) || section_blame(s, NULL, err);
}

const struct section_kind task_section = {
	.word = "task",
	.named = true,
	.tables = { command_fields, job_fields },
	.check = check_task,
};
