/*
 * [schedule NAME].  What it runs never goes to the store: that becomes a task of this host, called
 * "schedule:NAME".  So its jobs need no allow-shell-jobs, only hosts that declare it can claim
 * them, and each uses its own command.
 */
#pragma once

#include "supervisord/config/section.h"

#define SCHEDULE_TASK_PREFIX "schedule:"

extern const struct section_kind schedule_section;

/*
 * Returns the keys of that task.  It has nothing to run if the schedule names a worker's handler.
 */
json_t *schedule_section_task(const struct config_file *file, const struct section *s);

/* Returns the rest, as the keys of the request "schedule.set". */
json_t *schedule_section_args(const struct section *s);

/* The keys of the [task] that it names, or NULL. */
const json_t *schedule_section_base(const struct config_file *file, const struct section *s);
