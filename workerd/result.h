/* Builds an attempt's result, which is the body of the job.done message. */
#pragma once

#include "proto/job.h"
#include "workerd/job_run.h"

json_t *result_new(enum outcome outcome);
json_t *result_error(enum outcome outcome, const char *fmt, ...) G_GNUC_PRINTF(2, 3);

/*
 * For a job of which nothing ran.  Use OUTCOME_INTERRUPTED if the worker lacked a resource:
 * attempt_finish() then holds the slot for 1 s before reporting.
 */
json_t *result_not_started(enum outcome outcome, const char *fmt, ...) G_GNUC_PRINTF(2, 3);

/* For a job that was not started because the worker's lease had run out. */
json_t *result_lease_expired(void);

/* For an attempt that Drover stopped.  The outcome is timed out, stalled or interrupted. */
json_t *result_stopped(enum outcome outcome, const struct job_run *job);
