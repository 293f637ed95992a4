#include "supervisord/store/new_job.h"
#include "supervisord/store/backend.h"
#include "supervisord/store/tally.h"

bool
new_job_is_unconditional(const struct new_job *job)
{
	return !job->key && !job->after && !job->max_waiting && !job->max_pending &&
	    !job->reject_if_locked && !job->dry_run;
}

void
db_admit(struct db *db, struct new_job **jobs, size_t n)
{
	for (size_t i = 0; i < n; i++) {
		jobs[i]->result = ADMIT_BUSY;
		jobs[i]->id = jobs[i]->count = 0;
	}
	if (!db->fault)
		db->backend->admit(db, jobs, n);
	for (size_t i = 0; i < n; i++)
		if (jobs[i]->result == ADMIT_OK && !jobs[i]->dry_run)
			tally_changes(db, &jobs[i]->lane)[jobs[i]->state]++;
}
