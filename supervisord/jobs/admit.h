/* Inserting new jobs. */
#pragma once

#include "supervisord/jobs/admission.h"

/*
 * Stores the jobs that their keys, limits and locks allow, with their audit lines, and sets each
 * row's result.  ADMIT_BUSY means that nothing was written for that job, and that it should be
 * tried again.  Jobs that may have --after go through jobs_submit() instead.
 */
void jobs_admit(struct db *db, struct admission **list, size_t n);
