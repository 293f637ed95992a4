/* The kinds of job that this worker can run.  A new kind takes a file, and a row in kinds.c. */
#pragma once

#include "workerd/attempt.h"

/* Returns the kind that runs this job, or NULL if there is none. */
const struct kind *kinds_find(const struct job_run *job);

/* Returns the list of their names, for the worker's hello. */
json_t *kinds_to_json(void);

void kinds_free(void);
