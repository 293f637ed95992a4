/* The body of job.done. */
#pragma once

#include "proto/job.h"

json_t *result_new(enum outcome outcome);
json_t *result_error(enum outcome outcome, const char *fmt, ...) G_GNUC_PRINTF(2, 3);

/* For a job of which nothing ran.  If it is interrupted, the want was ours, and its slot rests. */
json_t *result_unstarted(enum outcome outcome, const char *fmt, ...) G_GNUC_PRINTF(2, 3);

/* For an attempt that Drover ended: timed out, stalled by its lease, or interrupted. */
json_t *result_ended(enum outcome outcome, const json_t *job);
