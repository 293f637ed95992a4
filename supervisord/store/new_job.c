#include "supervisord/store/new_job.h"

#include <string.h>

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

static struct cell
column_of(const char *text)
{
	return (struct cell){ CELL_TEXT, !text, text ? (int64_t)strlen(text) : 0, text };
}

struct job *
job_from_new(const struct db *db, const struct new_job *job)
{
	const struct cell none = column_of(NULL);
	const struct cell columns[JOB_COLUMNS] = { INT(job->id), column_of(job->name),
		column_of(job->lane.queue), column_of(job->lane.host), column_of(job->lane.need),
		INT(job->priority), column_of(job->lock), column_of(job->key),
		column_of(job->schedule), INT(db->now), none, none, none,
		column_of(job_state_names[JOB_WAITING]), none, none, INT(job->run_at_is_fixed),
		INT(job->id), INT(job->run_at), none, none, none, none, none, none,
		column_of(job->spec_text) };

	return job_from_row(columns);
}
