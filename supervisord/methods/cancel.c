/* The method "cancel". */
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/text.h"
#include "supervisord/dispatch/waiters.h"
#include "supervisord/jobs/filter.h"
#include "supervisord/jobs/follow_up.h"
#include "supervisord/jobs/local_host.h"
#include "supervisord/jobs/move.h"
#include "supervisord/jobs/transition.h"
#include "supervisord/methods/change.h"
#include "supervisord/methods/methods.h"
#include "supervisord/store/cell.h"
#include "supervisord/store/op.h"
#include "supervisord/store/store.h"

/* The reply waits until the running jobs' processes are gone. */
struct stop_wait {
	struct waiter waiter;
	GArray *ids;
	json_t *answer;
};

/* A job that succeeded before it could be stopped was not cancelled after all. */
static void
discount_completed(const struct cell *column, void *answer)
{
	if (text_index(job_state_names, column[0].p) == JOB_COMPLETED)
		set_int(answer, "count", get_int(answer, "count", 0) - column[1].n);
}

static void
run_stop_wait(struct db *db, struct op *op)
{
	struct stop_wait *w = (struct stop_wait *)op;
	const struct cell *ids = ARGS(IDS(w->ids->data, w->ids->len));

	w->waiter.satisfied = !db_int(db, "ids_stopping", ids, 0);
	op->result = json_copy(w->answer);
	if (w->waiter.satisfied)
		db_each(db, "ids_counts", ids, discount_completed, op->result);
}

static void
on_timeout(struct waiter *w)
{
	fail(&w->op.error, ERR_TIMEOUT,
	    "the cancel stands, but its processes were not gone after %s; see: %s why",
	    duration_text(get_int(w->op.req->args, "timeout_ms", 0)).s, local_host()->ctl);
}

static void
stop_wait_clear(struct op *op)
{
	struct stop_wait *w = (struct stop_wait *)op;

	g_array_unref(w->ids);
	json_decref(w->answer);
}

static void
answer_when_stopped(struct change *c)
{
	static const struct op_type type = { THREAD_READER, run_stop_wait, .done = waiter_done,
		.clear = stop_wait_clear };

	if (c->stopping->len == 0)
		return;
	struct stop_wait *w = waiter_new(&type, sizeof *w, g_steal_pointer(&c->op.req), on_timeout);
	w->ids = g_array_ref(c->stopping);
	w->answer = g_steal_pointer(&c->op.result);
	op_post(&w->waiter.op);
}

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
		if (job->state == JOB_RUNNING)
			g_array_append_val(c->stopping, job->id);
		job_cancel(job, error, db->now);
		audit_add(db->audit, AUDIT_JOBS, "cancelled", req->peer,
		    A_FIELDS(A_INT("job_id", job->id), A_STR("name", job->name),
			A_STR("reason", message), A_BOOL("pending", job->state == JOB_RUNNING)));
	}
	db_exec(db, "dependencies_forget", ARGS(IDS(dependents->data, dependents->len)));
	jobs_move(db, jobs, n);
	followups_run_own(db);
}

void
method_cancel(struct request *req)
{
	static const struct change_action cancel = {
		.past = "cancelled",
		.statement = "jobs_read_for_update_no_spec",
		.states = UNFINISHED,
		.states_text = "unfinished",
		.apply = cancel_jobs,
		.on_finished = answer_when_stopped,
	};

	change_start(req, &cancel);
}
