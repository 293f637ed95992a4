/* The methods "cancel" and "retry".  Ids go in one transaction, all or none; a filter goes in
 * pages. */
#include <inttypes.h>

#include "lib/base/error.h"
#include "supervisord/dispatch/waiters.h"
#include "supervisord/jobs/admit.h"
#include "supervisord/jobs/filter.h"
#include "supervisord/jobs/local_host.h"
#include "supervisord/jobs/move.h"
#include "supervisord/jobs/transition.h"
#include "supervisord/store/store.h"

#define PAGE 200

struct progress {
	int64_t next, last; /* the ids still to go through; jobs submitted meanwhile are spared */
	int64_t asked_at;
	int64_t count, skipped;
	guint stopping;
};

struct change {
	struct op op;
	const struct action *action;
	GArray *ids; /* or NULL for a filter */
	bool dry_run;
	GArray *stopping;		   /* running jobs that were asked to end */
	struct progress committed, latest; /* a page may have to be run again */
};

struct action {
	const char *past;
	const char *take; /* the statement that locks and reads its jobs */
	unsigned states;
	bool (*check)(struct db *db, struct job *job, GError **err);
	void (*apply)(struct db *db, struct change *c, struct job **jobs, size_t n);
};

static void
cancel_jobs(struct db *db, struct change *c, struct job **jobs, size_t n)
{
	const struct request *req = c->op.req;
	const char *message = get_str(req->args, "message");
	g_autoptr(GArray) dependents = g_array_new(false, false, sizeof(int64_t));
	const char *error = db_printf(db, "cancelled by %s%s%s", req->peer->user,
	    message ? ": " : "", message ? message : "");

	for (size_t i = 0; i < n; i++) {
		struct job *job = jobs[i];

		if (job->waits_for_parents)
			g_array_append_val(dependents, job->id);
		if (job->state == JOB_RUNNING) {
			job->requested_outcome = OUTCOME_CANCELLED;
			job->error = error;
			g_array_append_val(c->stopping, job->id);
		} else {
			job_end(db, job, JOB_CANCELLED, error);
		}
		audit_add(db->audit, AUDIT_JOBS, "cancelled", req->peer,
		    A_FIELDS(A_INT("job_id", job->id), A_STR("name", job->name),
			A_STR("reason", message)));
	}
	db_exec(db, "dependencies_forget", ARGS(IDS(dependents->data, dependents->len)));
	jobs_move(db, jobs, n);
}

static bool
is_sole(struct job *job)
{
	return job->lock && str_is(job_spec(job), "on_conflict", "reject");
}

/* As at a submit, and under the same locks. */
static bool
may_return(struct db *db, struct job *job, GError **err)
{
	if (job->key) {
		db_exec(db, "take_lock", ARGS(TEXT("key"), TEXT(job->key)));

		const struct job *twin = job_query(db, "key_holder", ARGS(TEXT(job->key)));

		if (twin)
			return fail(err, ERR_WRONG_STATE,
			    "job %" PRId64 " cannot come back, since job %" PRId64
			    " (%s) now has its "
			    "idempotency key; use that one, or cancel or delete it first",
			    job->id, twin->id, job_state_names[twin->state]);
	}
	if (!is_sole(job))
		return true;
	db_exec(db, "take_lock", ARGS(TEXT("sole"), TEXT(job->lock)));

	int64_t user = db_int(db, "lock_user", ARGS(TEXT(job->lock)), 0);

	return !user || lock_conflict(db, job->lock, user, err);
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
	/* Parents have lower ids, so those that come back with it are back by now. */
	for (size_t i = 0; i < n; i++)
		if (jobs[i]->waits_for_parents)
			recheck_later(db, jobs[i]->id, NULL);
	rechecks_run(db);
}

static const struct action cancelling = { "cancelled", "jobs_read_for_update_no_spec", UNFINISHED,
	NULL, cancel_jobs };
static const struct action retrying = { "retried", "jobs_read_for_update",
	STATE_BIT(JOB_DEAD) | STATE_BIT(JOB_CANCELLED), may_return, retry_jobs };

static bool
is_fit(struct db *db, const struct action *action, struct job *job, GError **err)
{
	if (action->states & STATE_BIT(job->state))
		return !action->check || action->check(db, job, err);
	return fail(err, ERR_WRONG_STATE, "job %" PRId64 " is %s; only %s jobs can be %s", job->id,
	    job_state_names[job->state],
	    action->states == UNFINISHED ? "unfinished" : "dead and cancelled", action->past);
}

static void
flush(struct db *db, struct change *c, GPtrArray *set)
{
	if (set->len > 0 && !c->dry_run)
		c->action->apply(db, c, (struct job **)set->pdata, set->len);
	c->latest.count += set->len;
	g_ptr_array_set_size(set, 0);
}

/* Another host may have moved it since the filter chose it. */
static bool
is_in_state_asked(const struct change *c, const struct job *job)
{
	const json_t *asked = json_object_get(c->op.req->args, "state");

	return json_array_size(asked) == 0 || list_has(asked, job_state_names[job->state]);
}

static void
change_all(struct db *db, struct change *c, GPtrArray *jobs)
{
	g_autoptr(GPtrArray) set = g_ptr_array_new();

	for (guint i = 0; i < jobs->len && !c->op.error; i++) {
		struct job *job = jobs->pdata[i];

		if (!is_in_state_asked(c, job))
			continue;
		/* Its check must see the jobs before it. */
		if (c->action->check && (job->key || is_sole(job)))
			flush(db, c, set);
		if (is_fit(db, c->action, job, c->ids ? &c->op.error : NULL))
			g_ptr_array_add(set, job);
		else
			c->latest.skipped++;
	}
	if (c->op.error)
		db_abort(db);
	flush(db, c, set);
}

static GArray *
next_page(struct db *db, struct change *c)
{
	struct progress *p = &c->latest;

	if (!p->asked_at)
		*p = (struct progress){ .last = db_int(db, "id_below", ARGS(INT(INT64_MAX)), 0),
			.asked_at = db->now };

	struct filter filter = filter_read(db, c->op.req->args, c->action->states, p->asked_at);
	int64_t from = db_int(db, "id_above", ARGS(INT(p->next)), p->last + 1),
		to = MIN(from + WINDOW, p->last);
	GArray *ids =
	    db_ids(db, "filter_oldest", ARGS(INT(from), INT(to), FILTER_CELLS(filter), INT(PAGE)));

	p->next = (ids->len == PAGE ? g_array_index(ids, int64_t, PAGE - 1) : to) + 1;
	return ids;
}

static void
run_change(struct db *db, struct op *op)
{
	struct change *c = (struct change *)op;

	c->latest = c->committed;
	g_array_set_size(c->stopping, c->committed.stopping);

	g_autoptr(GArray) ids = c->ids ? g_array_ref(c->ids) : next_page(db, c);
	GPtrArray *jobs = jobs_query(db, c->action->take, ARGS(IDS(ids->data, ids->len)));

	if (jobs->len == ids->len)
		change_all(db, c, jobs);
	else
		op->busy = !c->ids || ids_exist(db, ids, &op->error);
	c->latest.stopping = c->stopping->len;
}

static void
change_done(struct op *op)
{
	struct change *c = (struct change *)op;

	if (op->error && c->committed.count > 0 && !c->dry_run)
		g_prefix_error(&op->error,
		    "%" PRId64 " jobs were %s, and then: ", c->committed.count, c->action->past);
	if (op->error)
		return;
	c->committed = c->latest;
	if (!c->ids && c->latest.next <= c->latest.last) {
		op_post(op);
		return;
	}
	op->result =
	    json_pack("{sI sb}", "count", (json_int_t)c->latest.count, "dry_run", c->dry_run);
	if (c->action->check)
		set_int(op->result, "skipped", c->latest.skipped);
	if (c->stopping->len > 0)
		wait_until_stopped(g_steal_pointer(&op->req), g_array_ref(c->stopping),
		    g_steal_pointer(&op->result));
}

static void
change_clear(struct op *op)
{
	struct change *c = (struct change *)op;

	g_clear_pointer(&c->ids, g_array_unref);
	g_array_unref(c->stopping);
}

static void
change(struct request *req, const struct action *action)
{
	static const struct op_type change_op = { THREAD_WRITER, run_change, .done = change_done,
		.clear = change_clear };
	struct change *c = op_new(&change_op, sizeof *c, req);

	c->action = action;
	c->dry_run = get_bool(req->args, "dry_run");
	c->stopping = g_array_new(false, false, sizeof(int64_t));
	if (filter_ids(req->args, &c->ids, &c->op.error))
		op_post(&c->op);
	else
		op_finish(&c->op);
}

void
queue_cancel(struct request *req)
{
	change(req, &cancelling);
}

void
queue_retry(struct request *req)
{
	change(req, &retrying);
}
