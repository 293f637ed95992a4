/*
 * The job that a schedule submits at each tick.  Any host may make a tick, and the job must not
 * depend on which one does.  So what only the host that sets the schedule can know is recorded
 * when it is set.
 */
#pragma once

#include "supervisord/jobs/admission.h"

struct job_template {
	json_t *spec; /* the job's options, as they were given */
	json_t
	    *from_host; /* what that host added: the task's defaults and the resolved lock_path */
	int64_t jitter; /* the schedule's, which is stored with the spec: see template_encode() */
};

/*
 * Makes a template from a checked request, on the loop.  It also prepares a, with which the caller
 * can check that the job is allowed.  Clear both even after a failure.
 */
bool template_init(struct job_template *t, const json_t *args, struct admission *a,
    const struct peer *who, GError **err);

/*
 * For a [schedule], given its task's defaults.  Only hosts that declare it make its ticks, so each
 * resolves a lock's path for itself.
 */
void template_init_declared(struct job_template *t, const json_t *args, json_t *defaults);

/* The text of its first column. */
char *template_encode(const struct job_template *t);

/* Reads a template from its two columns.  After a failure it is left empty. */
bool template_decode(
    struct job_template *t, const char *spec_text, const char *from_host_text, GError **err);
void template_clear(struct job_template *t);

/* Returns a new spec for a job that this host submits now. */
json_t *template_local_spec(const struct job_template *t);

/* Returns a copy of the name of the --on-failure task, or NULL.  The template may be empty. */
char *template_on_failure(const struct job_template *t);

/* The host that should make the ticks, since only it can resolve the lock's path; or NULL. */
const char *template_home(const struct job_template *t);
