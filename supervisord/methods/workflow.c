/* The methods "step", "step.done" and "gate", which a job calls, and "approve" and "reject". */
#include <inttypes.h>
#include <string.h>

#include "lib/base/error.h"
#include "supervisord/base/advice.h"
#include "supervisord/jobs/follow_up.h"
#include "supervisord/jobs/move.h"
#include "supervisord/jobs/steps.h"
#include "supervisord/jobs/transition.h"
#include "supervisord/jobs/wake.h"
#include "supervisord/methods/in_job.h"
#include "supervisord/methods/methods.h"
#include "supervisord/store/op.h"
#include "supervisord/store/store.h"

static void
run_step(struct db *db, struct op *op)
{
	const struct job *job = read_running_job(db, op);
	g_autoptr(json_t) step =
	    job ? step_read(db, job, STEP_FINISHED, get_str(op->req->args, "name")) : NULL;

	op->result = json_pack("{sb sO? sb}", "done", step != NULL, "stdout",
	    json_object_get(step, "output"), "truncated", get_int(step, "truncated", 0) != 0);
}

static void
run_step_done(struct db *db, struct op *op)
{
	const json_t *args = op->req->args;
	const struct job *job = read_running_job(db, op);

	if (job)
		step_add(db, job, STEP_FINISHED, get_str(args, "name"),
		    json_object_get(args, "stdout"), get_bool(args, "truncated"));
	op->result = json_object();
}

static void
step_asked(struct op *op)
{
	if (op->error)
		return;
	if (get_bool(op->result, "done"))
		note_replay(op, "step");
	else if (progress_of(op->req))
		job_progress_begin_step(progress_of(op->req), get_str(op->req->args, "name"));
}

static void
step_recorded(struct op *op)
{
	if (op->error || !progress_of(op->req))
		return;
	job_progress_end_step(progress_of(op->req), get_str(op->req->args, "name"));
	note_replay(op, "step");
}

static void
run_gate(struct db *db, struct op *op)
{
	struct job *job = read_running_job(db, op);
	const char *name = get_str(op->req->args, "name"),
		   *question = get_str(op->req->args, "message");
	g_autoptr(json_t) approval = job ? step_read(db, job, STEP_APPROVED_GATE, name) : NULL;
	bool timed_out = job && !approval && step_exists(db, job, STEP_GATE_TIMED_OUT, name);

	if (job && !approval && !timed_out)
		suspend_job(db, op, job, (struct suspension){ SUSPENDED_AT_GATE, name, question });
	op->result = json_pack("{sb sO? sb sb}", "approved", approval != NULL, "message",
	    json_object_get(approval, "output"), "done", approval || timed_out, "timed_out",
	    timed_out);
}

static void
gate_asked(struct op *op)
{
	if (!op->error && get_bool(op->result, "done"))
		note_replay(op, "gate");
}

/* Checks that the job is at a gate that has no answer, or is about to be. */
static bool
check_gate(
    struct db *db, const struct job *job, struct suspension at, const char *expected, GError **err)
{
	const char *name = expected ? expected : at.name;

	if (at.kind == SUSPENDED_HOLD)
		return fail(err, ERR_WRONG_STATE,
		    "job %" PRId64
		    " is held because it failed, and is at no gate; retry or cancel it",
		    job->id);
	if (name && step_exists(db, job, STEP_GATE_TIMED_OUT, name))
		return fail(err, ERR_WRONG_STATE,
		    "the gate %s of job %" PRId64 " has timed out, and takes no answer now", name,
		    job->id);
	if (at.kind != SUSPENDED_AT_GATE)
		return fail(err, ERR_WRONG_STATE,
		    "job %" PRId64 " is %s, not paused at a gate; "
		    "to see those that are: %s list --state paused",
		    job->id, job_state_names[job_shown_state(job)], advice_ctl());
	if (g_strcmp0(name, at.name) != 0)
		return fail(err, ERR_WRONG_STATE,
		    "job %" PRId64 " is paused at the gate %s, not %s; name that one", job->id,
		    at.name, expected);
	return job->state == JOB_PAUSED || !step_exists(db, job, STEP_APPROVED_GATE, name) ||
	    fail(err, ERR_WRONG_STATE, "the gate %s of job %" PRId64 " has been approved already",
		name, job->id);
}

/* Returns the job, and sets *name to its gate, if that may be answered. */
static struct job *
read_job_at_gate(struct db *db, struct op *op, const char **name)
{
	struct job *job = read_job_for_update(db, op);

	if (!job)
		return NULL;

	struct suspension at = suspension_of(db, job);

	*name = at.name;
	return check_gate(db, job, at, get_str(op->req->args, "gate"), &op->error) ? job : NULL;
}

static void
store_answer(struct db *db, struct op *op, struct job *job, const char *event, const char *gate)
{
	audit_add(db->audit, AUDIT_JOBS, event, op->req->peer,
	    A_FIELDS(A_INT("job_id", job->id), A_STR("name", job->name), A_STR("gate", gate),
		A_STR("message", get_str(op->req->args, "message"))));
	jobs_move(db, &job, 1);
	followups_run_own(db);
	op->result =
	    json_pack("{sI ss}", "id", (json_int_t)job->id, "state", job_state_names[job->state]);
}

static void
run_approve(struct db *db, struct op *op)
{
	const char *gate;
	struct job *job = read_job_at_gate(db, op, &gate);

	if (!job)
		return;
	step_add(
	    db, job, STEP_APPROVED_GATE, gate, json_object_get(op->req->args, "message"), false);
	/* One whose attempt is still being ended is woken when that is stored. */
	job_wake(db, job);
	store_answer(db, op, job, "approved", gate);
}

static void
run_reject(struct db *db, struct op *op)
{
	const char *gate, *message = get_str(op->req->args, "message");
	struct job *job = read_job_at_gate(db, op, &gate);

	if (!job)
		return;
	job_cancel(job,
	    db_printf(db, "rejected at the gate %s by %s%s%s", gate, op->req->peer->user,
		message ? ": " : "", message ? message : ""),
	    db->now);
	store_answer(db, op, job, "gate_rejected", gate);
}

void
method_step(struct request *req)
{
	static const struct op_type type = { THREAD_WRITER, run_step, .done = step_asked };

	op_post_new(&type, req);
}

void
method_step_done(struct request *req)
{
	static const struct op_type type = { THREAD_WRITER, run_step_done, .done = step_recorded };

	op_post_new(&type, req);
}

void
method_gate(struct request *req)
{
	static const struct op_type type = { THREAD_WRITER, run_gate, .done = gate_asked };

	op_post_new(&type, req);
}

void
method_approve(struct request *req)
{
	static const struct op_type type = { THREAD_WRITER, run_approve };

	op_post_new(&type, req);
}

void
method_reject(struct request *req)
{
	static const struct op_type type = { THREAD_WRITER, run_reject };

	op_post_new(&type, req);
}
