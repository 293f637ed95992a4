/* What the methods share that a job calls for its own attempt, which "id" and "attempt" name. */
#pragma once

#include "supervisord/dispatch/job_progress.h"
#include "supervisord/jobs/suspension.h"
#include "supervisord/store/store.h"

/* The request's job, with its row locked.  Otherwise the op has failed, or is to be tried again. */
struct job *read_job_for_update(struct db *db, struct op *op);
struct job *read_running_job(struct db *db, struct op *op);

/*
 * Has the attempt ended so that the job can wait, with the request's timeout if it has one. Returns
 * false if the op has failed, or if the attempt is being ended already.
 */
bool suspend_job(struct db *db, struct op *op, struct job *job, struct suspension suspension);

/* The following are for the loop.  This is NULL if the attempt is not running on this host. */
struct job_progress *progress_of(const struct request *req);

/*
 * For an op that has replayed something: adds a warning to its result if the name was used twice.
 */
void note_replay(struct op *op, const char *what);
