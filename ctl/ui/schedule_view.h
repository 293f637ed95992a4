/* Showing a schedule, as the supervisor describes it, to people. */
#pragma once

#include "lib/base/value.h"

/* Prints the schedule and its job, a field on each line. */
void schedule_print(const json_t *schedule);

/* Returns "in 5m", "paused" and so on.  With in_full, a time includes its date and zone. */
char *schedule_next_text(const json_t *schedule, bool in_full);

/* Returns the outcome of a run, or the state of its job if it has no outcome yet. */
const char *schedule_run_result(const json_t *run);
