/* The method "retry". */
#include <inttypes.h>

#include "lib/base/error.h"
#include "supervisord/jobs/filter.h"
#include "supervisord/jobs/lock.h"
#include "supervisord/jobs/move.h"
#include "supervisord/jobs/recheck.h"
#include "supervisord/jobs/transition.h"
#include "supervisord/methods/change.h"
#include "supervisord/methods/methods.h"
#include "supervisord/store/cell.h"

static bool
needs_free_lock(struct job *job)
{
	return job->lock && str_is(job_spec(job), "on_conflict", "reject");
}

static bool
can_conflict(struct job *job)
{
	return job->key || needs_free_lock(job);
}

/* Its key and its lock are checked as at a submit, and under the same advisory locks. */
static bool
may_retry(struct db *db, struct job *job, GError **err)
{
	if (job->key) {
		db_exec(db, "take_lock", ARGS(TEXT("key"), TEXT(job->key)));

		const struct job *holder = job_query(db, "key_holder", ARGS(TEXT(job->key)));

		if (holder)
			return fail(err, ERR_WRONG_STATE,
			    "job %" PRId64 " cannot come back, since job %" PRId64
			    " (%s) now has its "
			    "idempotency key; use that one, or cancel or delete it first",
			    job->id, holder->id, job_state_names[holder->state]);
	}
	if (!needs_free_lock(job))
		return true;
	db_exec(db, "take_lock", ARGS(TEXT("sole"), TEXT(job->lock)));

	int64_t user = db_int(db, "lock_user", ARGS(TEXT(job->lock)), 0);

	return !user || fail_lock_in_use(db, job->lock, user, err);
}

static void
retry_jobs(struct db *db, struct change *c, struct job **jobs, size_t n)
{
	g_autoptr(GArray) ids = g_array_new(false, false, sizeof(int64_t));
	bool fresh = get_bool(c->op.req->args, "fresh");

	for (size_t i = 0; i < n; i++) {
		struct job *job = jobs[i];

		job->turn = db_int(db, "turn_next", NULL, 0);
		job->run_at = db->now;
		job->started_at = job->finished_at = job->failures = job->stalls = 0;
		job->error = NULL;
		job->run_at_is_fixed = false;
		job->waits_for_parents =
		    json_array_size(json_object_get(job_spec(job), "after")) > 0;
		job->state = job->waits_for_parents ? JOB_BLOCKED : state_when_free(job, db->now);
		g_array_append_val(ids, job->id);
		audit_add(db->audit, AUDIT_JOBS, "retried", c->op.req->peer,
		    A_FIELDS(A_INT("job_id", job->id), A_STR("name", job->name),
			A_BOOL("fresh", fresh)));
	}
	if (fresh)
		db_exec(db, "steps_delete", ARGS(IDS(ids->data, ids->len)));
	jobs_move(db, jobs, n);
	/* Parents have lower ids, so any that this request retries have been retried by now. */
	for (size_t i = 0; i < n; i++)
		if (jobs[i]->waits_for_parents)
			recheck_job_later(db, jobs[i]->id);
	rechecks_run(db);
}

static void
add_skipped(struct change *c)
{
	set_int(c->op.result, "skipped", c->latest.skipped);
}

void
method_retry(struct request *req)
{
	static const struct change_action retry = {
		.past = "retried",
		.statement = "jobs_read_for_update",
		.states = STATE_BIT(JOB_DEAD) | STATE_BIT(JOB_CANCELLED),
		.needs_check = can_conflict,
		.check = may_retry,
		.apply = retry_jobs,
		.on_finished = add_skipped,
	};

	change_start(req, &retry);
}
