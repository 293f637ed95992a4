/* The methods "step", "step.done" and "gate", which a job calls, and "approve" and "reject". */
#include <inttypes.h>
#include <string.h>

#include "lib/base/error.h"
#include "supervisord/jobs/move.h"
#include "supervisord/jobs/steps.h"
#include "supervisord/jobs/transition.h"
#include "supervisord/methods/methods.h"
#include "supervisord/store/op.h"
#include "supervisord/store/store.h"

/* The request's job, with its row locked.  Otherwise the op has failed, or is to be tried again. */
static struct job *
read_job_for_update(struct db *db, struct op *op)
{
	int64_t id = get_int(op->req->args, "id", 0);
	struct job *job = job_read_for_update(db, id, &op->busy);

	if (!job && !op->busy)
		no_such_job(id, &op->error);
	return job;
}

static struct job *
read_running_job(struct db *db, struct op *op)
{
	struct job *job = read_job_for_update(db, op);
	int64_t attempt = get_int(op->req->args, "attempt", 0);

	if (!job || (job->state == JOB_RUNNING && job->attempt == attempt))
		return job;
	fail(&op->error, ERR_WRONG_STATE,
	    "attempt %" PRId64 " of job %" PRId64
	    " is not running; steps and gates are for use inside a job",
	    attempt, job->id);
	return NULL;
}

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
pause_at_gate(struct db *db, struct op *op, struct job *job)
{
	g_autoptr(json_t) gate =
	    json_pack("{sO sO?}", "name", json_object_get(op->req->args, "name"), "message",
		json_object_get(op->req->args, "message"));
	g_autoptr(GString) text = g_string_new(NULL);

	if (get_bool(job_spec(job), "at_most_once")) {
		fail(&op->error, ERR_WRONG_STATE,
		    "a job runs again after a gate, which --at-most-once forbids; submit it "
		    "without");
		return;
	}
	value_dump(text, gate);
	job->requested_outcome = OUTCOME_PAUSED;
	job->gate = text->str;
	jobs_move(db, &job, 1);
}

static void
run_gate(struct db *db, struct op *op)
{
	struct job *job = read_running_job(db, op);
	g_autoptr(json_t) approval =
	    job ? step_read(db, job, STEP_APPROVED_GATE, get_str(op->req->args, "name")) : NULL;

	if (job && !approval && job->requested_outcome == NO_OUTCOME)
		pause_at_gate(db, op, job);
	op->result = json_pack("{sb sO?}", "approved", approval != NULL, "message",
	    json_object_get(approval, "output"));
}

/* Returns the job, and sets *name to its gate, if it is paused where the request expects. */
static struct job *
read_paused_job(struct db *db, struct op *op, const char **name)
{
	struct job *job = read_job_for_update(db, op);
	const char *expected = get_str(op->req->args, "gate");

	if (!job)
		return NULL;

	json_t *gate =
	    job->state == JOB_PAUSED && job->gate ? json_loads(job->gate, 0, NULL) : NULL;

	*name = get_str(db_keep(db, gate, (GDestroyNotify)json_decref), "name");
	if (job->requested_outcome == OUTCOME_PAUSED)
		op->busy = true; /* it is about to be paused */
	else if (!*name)
		fail(&op->error, ERR_WRONG_STATE,
		    "job %" PRId64 " is %s, not paused at a gate; "
		    "\"droverctl list --state paused\" shows those that are",
		    job->id, job_state_names[job->state]);
	else if (expected && strcmp(expected, *name) != 0)
		fail(&op->error, ERR_WRONG_STATE,
		    "job %" PRId64 " is paused at the gate %s, not %s; name that one", job->id,
		    *name, expected);
	return op->error || op->busy ? NULL : job;
}

static void
store_answer(struct db *db, struct op *op, struct job *job, const char *event, const char *gate)
{
	audit_add(db->audit, AUDIT_JOBS, event, op->req->peer,
	    A_FIELDS(A_INT("job_id", job->id), A_STR("name", job->name), A_STR("gate", gate),
		A_STR("message", get_str(op->req->args, "message"))));
	jobs_move(db, &job, 1);
	op->result =
	    json_pack("{sI ss}", "id", (json_int_t)job->id, "state", job_state_names[job->state]);
}

static void
run_approve(struct db *db, struct op *op)
{
	const char *gate;
	struct job *job = read_paused_job(db, op, &gate);

	if (!job)
		return;
	step_add(
	    db, job, STEP_APPROVED_GATE, gate, json_object_get(op->req->args, "message"), false);
	job->state = JOB_WAITING;
	job->run_at = db->now;
	job->gate = NULL;
	store_answer(db, op, job, "approved", gate);
}

static void
run_reject(struct db *db, struct op *op)
{
	const char *gate, *message = get_str(op->req->args, "message");
	struct job *job = read_paused_job(db, op, &gate);

	if (!job)
		return;
	job_end(job, JOB_CANCELLED,
	    db_printf(db, "rejected at the gate %s by %s%s%s", gate, op->req->peer->user,
		message ? ": " : "", message ? message : ""),
	    db->now);
	store_answer(db, op, job, "gate_rejected", gate);
}

void
method_step(struct request *req)
{
	static const struct op_type type = { THREAD_WRITER, run_step };

	op_post_new(&type, req);
}

void
method_step_done(struct request *req)
{
	static const struct op_type type = { THREAD_WRITER, run_step_done };

	op_post_new(&type, req);
}

void
method_gate(struct request *req)
{
	static const struct op_type type = { THREAD_WRITER, run_gate };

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
