/* Schedules and their runs, as clients see them.  For the store threads. */
#pragma once

#include "supervisord/cron/schedule.h"

/* The answer to schedule.get. */
json_t *schedule_to_json(struct db *db, const schedule_t *s);

/* The answer to schedule.runs: {runs, next}, newest first, from before the cursor. */
json_t *runs_page(struct db *db, const char *schedule, int64_t cursor, int64_t limit);
