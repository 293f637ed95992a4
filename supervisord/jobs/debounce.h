/*
 * --debounce: a submit that finds a job with its key not yet started changes that job, and adds
 * none. PostgreSQL's function debounce() does the same for drover.submit().
 *
 * It is exact because submits with one key exclude each other by an advisory lock, and a submit and
 * a claim by the job's row.  So new params reach either a job that has not started, or a new one.
 */
#pragma once

#include "supervisord/jobs/admission.h"

/*
 * Settles the admissions that find such a job, and sorts the others: those that are to be stored
 * now, and those that must be tried after them because one of them has the same key.
 */
void debounce_apply(struct db *db, const GPtrArray *list, GPtrArray *to_store, GPtrArray *later);

/* Gives the keys to those that were stored. */
void debounce_record(struct db *db, const GPtrArray *stored);
