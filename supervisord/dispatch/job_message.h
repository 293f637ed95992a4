/* The message job.run, which gives a worker all that it needs to run one attempt. */
#pragma once

#include "supervisord/dispatch/workers.h"

json_t *job_message_new(struct job *job, const struct worker *worker);

/* Says why the job cannot be run as its options ask, or returns NULL if it can. */
char *job_message_obstacle(struct job *job, const struct worker *worker);
