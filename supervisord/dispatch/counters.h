/* What this run of the supervisor has seen, for metrics.  For the loop's thread. */
#pragma once

#include "proto/job.h"

void counters_note(const char *queue, enum outcome outcome, int64_t duration);
void counters_free(void);
