/* Jobs that are submitted to report a failure: --on-failure. */
#pragma once

#include "supervisord/store/job.h"

/* Submits the task with these params, which it takes over. */
void submit_on_failure(struct db *db, const char *task, json_t *params);

/* Does that for a job that has just gone dead, if the job or this host names a task. */
void report_dead_job(struct db *db, struct job *job);
