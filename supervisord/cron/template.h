/*
 * The job that a schedule submits.  Any host may make a tick, and the job must not depend on which:
 * so what only the setting host can know is settled when the schedule is set.
 *
 * A template is {job, task}: the job's fields, and its task's defaults and its lock's real path
 * as they were on that host.
 */
#pragma once

#include "supervisord/cron/schedule.h"
#include "supervisord/jobs/admit.h"
#include "supervisord/jobs/local_host.h"

/* From a checked request, on the loop's thread.  Readies a, for the shell guard; clear it always.
 */
json_t *template_new(const json_t *args, struct admission *a, const struct peer *who, GError **err);
json_t *template_decode(const char *job_text, const char *task_text, GError **err);

const json_t *template_job(const json_t *template);
char *template_on_failure(const json_t *template); /* the template may be NULL, and the task too */

/* The host that should make the ticks if it can, since only it can resolve the lock's path. */
const char *template_home(const json_t *template);

/* Readies the job of one tick.  Clear a even after a failure. */
bool template_admission(
    struct admission *a, const schedule_t *s, int64_t tick, const struct peer *who, GError **err);
