/* What start, stop, restart and status need to know of the supervisor's process. */
#pragma once

#include <sys/types.h>

#include "ctl/base/ctl.h"

/* Who holds the directory, as pidfile_holder() tells. */
pid_t supervisor_holder(const struct ctl *ctl);

/* Its status.  One that holds the directory but does not listen yet is given a moment. */
json_t *supervisor_status(struct ctl *ctl, GError **err);

/* Its status, once no worker is starting.  If strict, a worker that has crashed is an error. */
json_t *supervisor_await_workers(struct ctl *ctl, bool strict, GError **err);
