/* Showing the spec of a job. */
#pragma once

#include "lib/base/value.h"

/* Prints what a redacted job runs, and a line for each option that is not at its default. */
void job_print_spec(const json_t *job);
