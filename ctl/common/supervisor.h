/* What start, stop, restart and status need to know of the supervisor's process. */
#pragma once

#include <sys/types.h>

#include "ctl/common/ctl.h"

/* Returns pidfile_holder() of the directory's pid file: 0 if no supervisor is running. */
pid_t supervisor_pid(const struct ctl *ctl);

/* Returns its status.  If it holds the pid file but does not listen yet, waits up to a second. */
json_t *supervisor_status(struct ctl *ctl, GError **err);

/* Returns its status once no worker is starting.  If strict, a crashed worker is an error. */
json_t *supervisor_await_workers(struct ctl *ctl, bool strict, GError **err);

/* Says so if the store is not the one that the directory had before, or is an older copy. */
void supervisor_warn_of_store(const json_t *status);

/* Warns of jobs and schedules that wait because shell jobs are not allowed.  status may be NULL. */
void supervisor_warn_of_shell_jobs(struct ctl *ctl, const json_t *status);
