/*
 * What a running attempt says of itself: its progress, its step, and the names that it has used.
 *
 * None of it is worth a flush for each report.  So a report is written at once only if the attempt
 * has been quiet for a while.  Later ones replace each other in memory, and the last is written by
 * a timer or when the attempt ends.  A crash can lose that one, and nothing depends on it.
 */
#pragma once

#include "supervisord/base/request.h"
#include "supervisord/pool/leftovers.h"

struct job_progress *job_progress_new(struct attempt_id id);
void job_progress_free(struct job_progress *p);

/* Writes what has not been written. */
void job_progress_flush(struct job_progress *p);

/* Takes a request of the method "progress", and answers it. */
void job_progress_report(struct job_progress *p, struct request *req);

/* A step that fails is never ended, so it is shown until another begins. */
void job_progress_begin_step(struct job_progress *p, const char *name);
void job_progress_end_step(struct job_progress *p, const char *name);

/*
 * Notes that the attempt has got past the step, gate or the like of this name.  If it had already,
 * returns a warning, which it keeps and stores with the job.
 */
const char *job_progress_pass(struct job_progress *p, const char *what, const char *name);
