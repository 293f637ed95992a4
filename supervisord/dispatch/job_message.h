/* The message job.run, which gives a worker a job. */
#pragma once

#include "supervisord/dispatch/attempts.h"

/* Sends it, or ends the attempt if that worker must not be given the job. */
void job_message_send(struct attempt *a, struct worker *worker, enum slot_kind slot);
