/* What follows from a task's having a user.  Only this host's file gives a job one. */
#pragma once

#include "supervisord/jobs/local_host.h"
#include "supervisord/jobs/need.h"

/* The user of this task, or NULL.  The task may be NULL. */
const char *task_user(local_host_t *local, const char *task);

/* Whether it is a task that the file does not run itself, so that a worker's handler does. */
bool task_is_for_handler(local_host_t *local, const char *task);

/* Whether to store a default with the job.  How a task with a user runs is read when it starts. */
bool run_as_keeps_default(
    local_host_t *local, const char *task, const char *key, const json_t *value);

/* Refuses a spec that would change how a task with a user runs. */
bool run_as_check_spec(local_host_t *local, const char *task, const json_t *spec, GError **err);

/* Only jobs for handlers go to the network. */
bool remote_worker_may_run(local_host_t *local, const struct need *need);
