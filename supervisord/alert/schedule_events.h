/* The events schedule_late and unusual_duration.  For the writer. */
#pragma once

#include "supervisord/store/job.h"

/* It may be called again while the schedule stays late. */
void alert_schedule_late(
    struct db *db, const char *schedule, int64_t no_success_for, int64_t expect_success);

/* Call it when the job's run has been recorded as a success. */
void alert_schedule_succeeded(struct db *db, const struct job *job);
void alert_schedule_removed(struct db *db, const char *schedule);
