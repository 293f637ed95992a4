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
	struct cell columns[JOB_COLUMNS] = {
		[COLUMN_ID] = INT(job->id),
		[COLUMN_NAME] = column_of(job->name),
		[COLUMN_QUEUE] = column_of(job->lane.queue),
		[COLUMN_HOST] = column_of(job->lane.host),
		[COLUMN_NEED] = column_of(job->lane.need),
		[COLUMN_PRIORITY] = INT(job->priority),
		[COLUMN_LOCK] = column_of(job->lock),
		[COLUMN_KEY] = column_of(job->key),
		[COLUMN_SCHEDULE] = column_of(job->schedule),
		[COLUMN_CREATED_AT] = INT(db->now),
		[COLUMN_STATE] = column_of(job_state_names[JOB_WAITING]),
		[COLUMN_RUN_AT_IS_FIXED] = INT(job->run_at_is_fixed),
		[COLUMN_TURN] = INT(job->id),
		[COLUMN_RUN_AT] = INT(job->run_at),
		[COLUMN_SPEC] = column_of(job->spec_text),
	};

	for (int i = 0; i < JOB_COLUMNS; i++)
		if (columns[i].type == CELL_END)
			columns[i] = column_of(NULL);
	return job_from_row(columns);
}
