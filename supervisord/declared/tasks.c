/* [task] with shared = yes.  Its declaration is all that the store has: submits read that. */
#include "supervisord/config/task.h"
#include "supervisord/config/task_keys.h"
#include "supervisord/declared/kind.h"

static struct description
describe_task(const struct config_file *file, const struct section *s)
{
	return (
	    struct description){ get_bool(s->values, "shared") ? task_defaults(s->values) : NULL };
}

const struct declared_kind declared_tasks = { &task_section, describe_task };
