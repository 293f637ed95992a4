/* A schedule, as the supervisor describes it, in words for people. */
#pragma once

#include "lib/base/value.h"

void schedule_print(const json_t *schedule);

/* "in 5m", "paused" and so on; in full, with the date and the time too. */
char *schedule_next_text(const json_t *schedule, bool in_full);
