/* The method "edit". */
#include <inttypes.h>

#include "lib/base/error.h"
#include "supervisord/base/advice.h"
#include "supervisord/jobs/coverage.h"
#include "supervisord/jobs/filter.h"
#include "supervisord/jobs/lock.h"
#include "supervisord/jobs/move.h"
#include "supervisord/jobs/transition.h"
#include "supervisord/methods/change.h"
#include "supervisord/methods/methods.h"
#include "supervisord/store/tally.h"

/* As at a submit: a job may go where nobody serves it yet, but not where shell jobs are refused. */
static bool
may_move(struct db *db, struct change *c, struct job *job, GError **err)
{
	struct lane lane = job->lane;

	lane.queue = get_str(c->op.req->args, "set_queue");
	if (!lane.queue || g_str_equal(lane.queue, job->lane.queue))
		return true;
	if (!c->roster)
		c->roster = roster_read(db);

	enum coverage coverage = roster_coverage(c->roster, &lane);

	if (coverage == COVERAGE_OK)
		return true;
	g_free(c->warning);
	c->warning = coverage_explain(coverage, &lane, NULL);
	return coverage != COVERAGE_NO_SHELL ||
	    fail(err, ERR_FORBIDDEN, "job %" PRId64 " cannot move: %s", job->id, c->warning);
}

/* Dry runs call this too, so it also warns of a job that --now will not start. */
static bool
may_edit(struct db *db, struct change *c, struct job *job, GError **err)
{
	if (!may_move(db, c, job, err))
		return false;
	if (!c->warning && get_bool(c->op.req->args, "now") &&
	    (job->state == JOB_BLOCKED || job->state == JOB_PAUSED))
		c->warning =
		    g_strdup_printf("job %" PRId64 " stays %s, since --now ends only a wait "
				    "for a time; to see what it waits for: %s why %" PRId64,
			job->id, job_state_names[job->state], advice_ctl(), job->id);
	return true;
}

/* jobs_write() stores neither column, and counts the job in the lane that the struct names. */
static void
set_place(struct db *db, struct job *job, const json_t *args, GArray *cells)
{
	tally_changes(db, &job->lane)[job->state]--;
	if (get_str(args, "set_queue"))
		job->lane.queue = get_str(args, "set_queue");
	job->priority = get_int(args, "set_priority", job->priority);
	tally_changes(db, &job->lane)[job->state]++;
	cells_add(cells, ARGS(INT(job->id), TEXT(job->lane.queue), INT(job->priority)));
}

/* A blocked job still waits for its lock or its parents, but for no time after those. */
static void
make_due(struct job *job, int64_t now)
{
	job->run_at = MIN(job->run_at, now);
	job->run_at_is_fixed = false;
	if (job->state == JOB_DELAYED)
		job->state = state_when_free(job, now);
}

/* A lock is promised by priority, so it may now belong to another. */
static void
reassign_locks(struct db *db, struct job **jobs, size_t n)
{
	g_autoptr(GPtrArray) locks = g_ptr_array_new();

	for (size_t i = 0; i < n; i++)
		if (jobs[i]->lock && jobs[i]->state == JOB_WAITING)
			g_ptr_array_add(locks, (char *)jobs[i]->lock);
	locks_assign(db, locks);
}

static void
edit_jobs(struct db *db, struct change *c, struct job **jobs, size_t n)
{
	const json_t *args = c->op.req->args;
	g_autoptr(GArray) cells = cells_new();

	for (size_t i = 0; i < n; i++) {
		set_place(db, jobs[i], args, cells);
		if (get_bool(args, "now"))
			make_due(jobs[i], db->now);
		audit_add(db->audit, AUDIT_JOBS, "edited", c->op.req->peer,
		    A_FIELDS(A_INT("job_id", jobs[i]->id), A_STR("name", jobs[i]->name),
			A_STR("queue", jobs[i]->lane.queue), A_INT("priority", jobs[i]->priority),
			A_BOOL("now", get_bool(args, "now"))));
	}
	db_many(db, "jobs_place", cells, n, NULL);
	jobs_move(db, jobs, n);
	reassign_locks(db, jobs, n);
}

static void
add_skipped(struct change *c)
{
	set_int(c->op.result, "skipped", c->latest.skipped);
	set_str(c->op.result, "warning", c->warning);
}

void
method_edit(struct request *req)
{
	static const struct change_action edit = {
		.past = "edited",
		.statement = "jobs_read_for_update_no_spec",
		.states = UNFINISHED & ~STATE_BIT(JOB_RUNNING),
		.states_text = "waiting, delayed, blocked and paused",
		.check = may_edit,
		.apply = edit_jobs,
		.on_finished = add_skipped,
	};
	g_autoptr(GError) err = NULL;

	if (get_str(req->args, "set_queue") || json_object_get(req->args, "set_priority") ||
	    get_bool(req->args, "now")) {
		change_start(req, &edit);
		return;
	}
	fail(&err, ERR_INVALID, "nothing to change; give --set-queue, --set-priority or --now");
	req->answer(req, NULL, err);
}
