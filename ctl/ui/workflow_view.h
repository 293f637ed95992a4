/* How far a job has got, and what it waits for, as text for people.  Neither is escaped. */
#pragma once

#include "lib/base/value.h"

/* "3/10 resizing", or "". */
char *job_progress_text(const json_t *job);

/* "sleeps (nap), due in 5m" or "awaits paid", or NULL if the job is not suspended. */
char *job_suspension_text(const json_t *job);

/* The directory that it runs in, or NULL. */
const char *job_directory(const json_t *job);
