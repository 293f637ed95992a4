/* The method "retry". */
#include <inttypes.h>

#include "lib/base/error.h"
#include "supervisord/base/advice.h"
#include "supervisord/jobs/children.h"
#include "supervisord/jobs/filter.h"
#include "supervisord/jobs/follow_up.h"
#include "supervisord/jobs/revive.h"
#include "supervisord/jobs/suspension.h"
#include "supervisord/methods/change.h"
#include "supervisord/methods/methods.h"
#include "supervisord/store/followup.h"

/* Of the jobs that are paused, only those that are held have failed. */
static bool
has_failed(struct db *db, struct job *job, GError **err)
{
	return job->state != JOB_PAUSED || job_is_held(db, job) ||
	    fail(err, ERR_WRONG_STATE,
		"job %" PRId64 " is paused at a gate, and has not failed; approve or reject it",
		job->id);
}

/* Returns -1 if the job has recorded nothing by this name. */
static int64_t
step_position(struct db *db, const struct job *job, const char *name)
{
	return db_int(db, "step_position", ARGS(INT(job->id), TEXT(name)), -1);
}

/* The step that failed is not recorded, and may be named too. */
static bool
may_retry(struct db *db, struct change *c, struct job *job, GError **err)
{
	const char *from = get_str(c->op.req->args, "from");

	if (from && step_position(db, job, from) < 0 &&
	    !db_int(db, "step_under_way", ARGS(INT(job->id), TEXT(from)), 0))
		return fail(err, ERR_NOT_FOUND,
		    "job %" PRId64
		    " has not got to a step named %s; to see its steps: %s get %" PRId64,
		    job->id, from, advice_ctl(), job->id);
	return job_may_be_revived(db, job, err);
}

static void
forget_steps_from(struct db *db, const struct job *job, const char *name)
{
	int64_t position = step_position(db, job, name);

	if (position < 0)
		return;
	children_forget_from(db, job->id, position);
	db_send(db, "steps_delete_from", ARGS(INT(job->id), INT(position)));
}

static const GArray *
count_dependents(struct db *db, struct change *c, struct job **jobs, size_t n)
{
	const GArray *found = jobs_cancelled_because_of(db, job_ids(db, jobs, n));

	c->latest.dependents += found->len;
	return found;
}

static void
preview_retry(struct db *db, struct change *c, struct job **jobs, size_t n)
{
	if (get_bool(c->op.req->args, "dependents"))
		count_dependents(db, c, jobs, n);
}

/* There may be very many, so followups do it.  Until then no join may take them for finished. */
static void
revive_dependents(struct db *db, struct change *c, struct job **jobs, size_t n)
{
	const GArray *dependents = count_dependents(db, c, jobs, n);

	children_expect_again(db, dependents);
	followups_add(db, dependents, FOLLOWUP_REVIVE);
}

/* With a parent that stays dead or cancelled, it would be cancelled again at once. */
static bool
parents_allow_retry(struct db *db, struct job *job, GHashTable *chosen, GError **err)
{
	if (job->state == JOB_PAUSED || get_bool(job_spec(job), "always"))
		return true;

	g_autoptr(GArray) parents = value_ids(json_object_get(job_spec(job), "after"));

	for (guint i = parents->len; i-- > 0;)
		if (g_hash_table_contains(chosen, &g_array_index(parents, int64_t, i)))
			g_array_remove_index_fast(parents, i);

	g_autoptr(json_t) failed = parents->len ?
	    db_row(db, "first_failed", ARGS(IDS(parents->data, parents->len))) :
	    NULL;
	int64_t parent = get_int(failed, "id", 0);

	return !failed ||
	    fail(err, ERR_WRONG_STATE,
		"job %" PRId64 " runs after job %" PRId64 ", which is %s and has to come first; to "
		"retry both: %s retry %" PRId64 " %" PRId64,
		job->id, parent, get_str(failed, "state"), advice_ctl(), parent, job->id);
}

static void
retry_jobs(struct db *db, struct change *c, struct job **jobs, size_t n)
{
	const json_t *args = c->op.req->args;
	const GArray *ids = job_ids(db, jobs, n);

	for (size_t i = 0; i < n; i++) {
		if (get_str(args, "from"))
			forget_steps_from(db, jobs[i], get_str(args, "from"));
		audit_add(db->audit, AUDIT_JOBS, "retried", c->op.req->peer,
		    A_FIELDS(A_INT("job_id", jobs[i]->id), A_STR("name", jobs[i]->name),
			A_BOOL("fresh", get_bool(args, "fresh")),
			A_STR("from", get_str(args, "from"))));
	}
	if (get_bool(args, "fresh")) {
		db_send(db, "steps_delete", ARGS(IDS(ids->data, ids->len)));
		children_forget(db, ids);
	}
	jobs_revive(db, jobs, n);
	if (get_bool(args, "dependents"))
		revive_dependents(db, c, jobs, n);
	followups_run_own(db);
}

static void
add_counts(struct change *c)
{
	set_int(c->op.result, "skipped", c->latest.skipped);
	if (!get_bool(c->op.req->args, "dependents"))
		return;
	set_int(c->op.result, "dependents", c->latest.dependents);
	set_int(c->op.result, "count", c->latest.count + c->latest.dependents);
}

void
method_retry(struct request *req)
{
	static const struct change_action retry = {
		.past = "retried",
		.statement = "jobs_read_for_update",
		.states = STATE_BIT(JOB_DEAD) | STATE_BIT(JOB_CANCELLED) | STATE_BIT(JOB_PAUSED),
		.states_text = "dead, cancelled and held",
		.concerns = has_failed,
		.needs_check = job_revival_can_conflict,
		.check = may_retry,
		.check_parents = parents_allow_retry,
		.apply = retry_jobs,
		.preview = preview_retry,
		.on_finished = add_counts,
	};
	g_autoptr(GError) err = NULL;

	if (get_bool(req->args, "fresh") && get_str(req->args, "from")) {
		fail(
		    &err, ERR_INVALID, "--from does not go with --fresh, which forgets every step");
		req->answer(req, NULL, err);
		return;
	}
	change_start(req, &retry);
}
