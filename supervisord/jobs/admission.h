/* A job on its way into the store: from a checked spec to the row that admit.c inserts. */
#pragma once

#include "supervisord/jobs/child_request.h"
#include "supervisord/jobs/need.h"
#include "supervisord/store/new_job.h"

struct admission {
	struct new_job row; /* afterwards it also has the result, the id and the state */
	json_t *spec;	    /* with the task's and this host's defaults */
	struct need need;
	const struct peer *who;				  /* or NULL, if no client asked */
	char *need_text, *lock, *key, *spec_text, *after; /* the row points to these */
	struct child_request *child;			  /* or NULL */
	GError *refusal;    /* why the row's result is ADMIT_REFUSED */
	char *debounce_key; /* NULL without --debounce */
	int64_t number;	    /* with --debounce: see admission_came_before() */
};

/*
 * Prepares a job from a spec that has passed fields_check().  The spec may also have "schedule" (a
 * name), "tick" (RFC 3339) and "file_task", which are stored with it.  Any thread may call this,
 * but see lock_path.h.  Call admission_clear() even after a failure.
 */
bool admission_init(struct admission *a, const json_t *spec, const struct peer *who, GError **err);
void admission_clear(struct admission *a);

/* Makes the job run after these too, in place of those of an earlier call. */
void admission_add_after(struct admission *a, const GArray *ids);

void admission_refuse(struct admission *a, const GError *why);

/* Whether this process made the admission with that number too, and later. */
bool admission_came_before(const struct admission *a, int64_t number);

bool admission_met_limit(
    const struct new_job *row); /* --max-waiting or --max-pending kept it out */
bool admission_is_coalesced(const struct admission *a); /* another job stands for it */
