/* Submitting jobs, for clients and for schedules, and what the submitter is told. */
#pragma once

#include "supervisord/jobs/admission.h"
#include "supervisord/jobs/roster.h"

/*
 * Fails if the job needs allow-shell-jobs and no worker of its queue has that.  Otherwise it sets
 * *warning if no worker can run the job yet.  *roster starts as NULL, and keeps what had to be read
 * for later calls in the same transaction.
 */
bool admission_check_workers(struct db *db, const struct admission *a, const struct roster **roster,
    char **warning, GError **err);

/*
 * jobs_admit(), and then the new jobs' dependencies.  Each row ends with its job's present state.
 */
void jobs_submit(struct db *db, struct admission **list, size_t n);

/* Afterwards: whether the submitter has a job, be it a new one, a duplicate or a coalesced one. */
bool admission_is_accepted(struct db *db, const struct admission *a, GError **err);

/* The reply to a submit; or NULL, with the error, if it was refused. */
json_t *admission_answer(struct db *db, const struct admission *a, GError **err);

/*
 * Gives the answer a "warning" if the job has options that will not do what they seem to, or if
 * admission_check_workers() gave one.
 */
void admission_set_warning(struct db *db, const struct admission *a, const struct roster **roster,
    const char *about_workers, json_t *answer);
