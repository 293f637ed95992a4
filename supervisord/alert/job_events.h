/* The events job_dead and gate_waiting.  For the writer. */
#pragma once

#include "supervisord/alert/notice.h"
#include "supervisord/store/job.h"

extern const struct job_alert_hooks job_alert_hooks;

/* Starts a notice about a job, whose id, name, queue and attempt go into the details. */
notice_t *job_notice_new(enum alert_event event, const struct job *job, const char *what);

/*
 * Adds what the job ran and the end of its output, if the notice is about one.  That is read only
 * when a message is made, since most of a burst is merely counted.
 */
void job_notice_complete(struct db *db, notice_t *n);
