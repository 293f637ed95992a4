/*
 * The keys of a task are of two sorts.  Those that say what runs and how stay in the file, and the
 * host that runs the job reads them there.  The others are defaults, which are stored with the job.
 */
#pragma once

#include "supervisord/config/section.h"

bool task_key_is_default(const char *key);

/* These return a new map with one sort of key.  task may be NULL. */
json_t *task_defaults(const json_t *task);
json_t *task_local_keys(const json_t *task);

/* Whether it has a command or a URL.  Otherwise it only gives defaults to a worker's handler. */
bool task_runs_something(const json_t *task);

/* Checks the options that depend on what is run.  runs has the command or the URL, if any. */
bool task_check_options(const struct section *s, const json_t *runs, GError **err);
