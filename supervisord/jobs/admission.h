/* A job on its way into the store: from a checked spec to the row that admit.c inserts. */
#pragma once

#include "supervisord/jobs/child_request.h"
#include "supervisord/jobs/need.h"
#include "supervisord/store/new_job.h"

struct admission {
	struct new_job row; /* afterwards it also has the result, the id and the state */
	json_t *spec;	    /* with the task's and this host's defaults */
	struct need need;
	const struct peer *who;			    /* or NULL, if no client asked */
	char *need_text, *lock, *spec_text, *after; /* the row points to these */
	struct child_request *child;		    /* or NULL */
	GError *refusal;			    /* why the row's result is ADMIT_REFUSED */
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

/* Whether --max-waiting or --max-pending kept it out, and whether another job then stands for it.
 */
bool admission_met_limit(const struct new_job *row);
bool admission_is_coalesced(const struct admission *a);
