#include "supervisord/jobs/ahead.h"

#include "supervisord/jobs/follow_up.h"
#include "supervisord/jobs/move.h"
#include "supervisord/jobs/transition.h"

/* A large spec would have to be kept in memory, and a lock or a tick would seem to be in use. */
bool
job_may_be_claimed_ahead(struct job *job)
{
	return job->attempt == 0 && !job->lock && !job->schedule && *job->spec_text &&
	    !job->large_spec_text && !job_find_field(job_spec(job), JOB_FIELD_NOT_AHEAD);
}

static void
undo_claim(struct db *db, struct job *job)
{
	job->attempt = 0;
	job->ran_on = NULL;
	job->state = JOB_WAITING;
	if (job->requested_outcome == OUTCOME_CANCELLED)
		job_end(job, JOB_CANCELLED, job->error, db->now);
	job->requested_outcome = NO_OUTCOME;
}

bool
ahead_give_back(struct db *db, const GArray *ids)
{
	const struct cell *args = ARGS(IDS(ids->data, ids->len));
	GPtrArray *rows = jobs_query(db, "jobs_read_for_update_no_spec", args);
	g_autoptr(GArray) present = rows->len < ids->len ? db_ids(db, "jobs_present", args) : NULL;
	g_autoptr(GPtrArray) ahead = g_ptr_array_new();

	if (present && present->len > rows->len)
		return false;
	/* Another host may have taken some back, when this one's lease ran out. */
	for (guint i = 0; i < rows->len; i++) {
		if (!job_is_ahead(rows->pdata[i]))
			continue;
		undo_claim(db, rows->pdata[i]);
		g_ptr_array_add(ahead, rows->pdata[i]);
	}

	struct job **jobs = (struct job **)ahead->pdata;
	const GArray *undone = job_ids(db, jobs, ahead->len);

	db_send(db, "jobs_unclaim", ARGS(IDS(undone->data, undone->len)));
	jobs_move(db, jobs, ahead->len);
	followups_run_own(db);
	db->news |= NEWS_ENDED;
	return true;
}
