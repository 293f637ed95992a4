#include "supervisord/jobs/revive.h"

#include <inttypes.h>

#include "lib/base/error.h"
#include "supervisord/jobs/children.h"
#include "supervisord/jobs/lock.h"
#include "supervisord/jobs/move.h"
#include "supervisord/jobs/recheck.h"
#include "supervisord/jobs/transition.h"

static bool
needs_free_lock(struct job *job)
{
	return job->lock && str_is(job_spec(job), "on_conflict", "reject");
}

/* A job that is held has kept both. */
bool
job_revival_can_conflict(struct job *job)
{
	return state_is_final(job->state) && (job->key || needs_free_lock(job));
}

/* Its key and its lock are checked as at a submit, and under the same advisory locks. */
bool
job_may_be_revived(struct db *db, struct job *job, GError **err)
{
	if (!job_revival_can_conflict(job))
		return true;
	if (job->key) {
		db_exec(db, "take_lock", ARGS(TEXT("key"), TEXT(job->key)));

		const struct job *holder = job_query(db, "key_holder", ARGS(TEXT(job->key)));

		if (holder)
			return fail(err, ERR_WRONG_STATE,
			    "job %" PRId64 " cannot come back, since job %" PRId64
			    " (%s) now has its "
			    "idempotency key; use that one, or cancel or delete it first",
			    job->id, holder->id, job_state_names[job_shown_state(holder)]);
	}
	if (!needs_free_lock(job))
		return true;
	db_exec(db, "take_lock", ARGS(TEXT("sole"), TEXT(job->lock)));

	int64_t user = db_int(db, "lock_user", ARGS(TEXT(job->lock)), 0);

	return !user || fail_lock_in_use(db, job->lock, user, err);
}

static void
reset_job(struct db *db, struct job *job)
{
	/* A held job has had its parents, and would lose its lock with its started_at. */
	if (state_is_final(job->state)) {
		job->started_at = 0;
		job->waits_for_parents =
		    json_array_size(json_object_get(job_spec(job), "after")) > 0;
	}
	job->turn = db_int(db, "turn_next", NULL, 0);
	job->run_at = db->now;
	job->finished_at = job->failures = job->stalls = 0;
	job->error = job->gate = NULL;
	job->run_at_is_fixed = false;
	job->state = job->waits_for_parents ? JOB_BLOCKED : state_when_free(job, db->now);
}

void
jobs_revive(struct db *db, struct job **jobs, size_t n)
{
	const GArray *ids = job_ids(db, jobs, n);
	g_autoptr(GArray) children = g_array_new(false, false, sizeof(int64_t));

	for (size_t i = 0; i < n; i++) {
		reset_job(db, jobs[i]);
		if (jobs[i]->parent)
			g_array_append_val(children, jobs[i]->id);
	}
	db_send(db, "sleeps_cut_short_delete", ARGS(IDS(ids->data, ids->len), INT(db->now)));
	db_send(db, "progress_delete", ARGS(IDS(ids->data, ids->len)));
	db_send(db, "causes_delete", ARGS(IDS(ids->data, ids->len)));
	db_send(db, "children_cancels_forget", ARGS(IDS(ids->data, ids->len)));
	jobs_move(db, jobs, n);
	children_count(db, children);
	/* Parents have lower ids, so any that this request retries have been retried by now. */
	for (size_t i = 0; i < n; i++)
		if (jobs[i]->waits_for_parents)
			recheck_job_later(db, jobs[i]->id);
	rechecks_run(db);
}

struct cause {
	int64_t job, cause;
	bool stands; /* the job that is the cause is still dead or cancelled */
};

static void
add_cause(const struct cell *column, void *causes)
{
	g_array_append_vals(causes, &(struct cause){ column[0].n, column[1].n, column[2].n }, 1);
}

/* A cause has a lower id than its effect, so one pass in the order of ids decides. */
const GArray *
jobs_cancelled_because_of(struct db *db, const GArray *ids)
{
	GArray *causes = db_array(db, sizeof(struct cause)), *found = db_array(db, sizeof(int64_t));
	g_autoptr(GHashTable) coming_back = g_hash_table_new(g_int64_hash, g_int64_equal);
	bool stays = false;

	db_each(db, "causes_below", ARGS(IDS(ids->data, ids->len)), add_cause, causes);
	for (guint i = 0; i < ids->len; i++)
		g_hash_table_add(coming_back, &g_array_index(ids, int64_t, i));
	for (guint i = 0; i < causes->len; i++) {
		struct cause *c = &g_array_index(causes, struct cause, i);

		stays |= c->stands && !g_hash_table_contains(coming_back, &c->cause);
		if (i + 1 < causes->len && c[1].job == c->job)
			continue;
		if (!stays && g_hash_table_add(coming_back, &c->job))
			g_array_append_val(found, c->job);
		stays = false;
	}
	return found;
}
