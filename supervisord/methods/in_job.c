#include "supervisord/methods/in_job.h"

#include "lib/base/error.h"
#include "supervisord/dispatch/attempts.h"
#include "supervisord/jobs/move.h"
#include "supervisord/store/followup.h"

struct job *
read_job_for_update(struct db *db, struct op *op)
{
	int64_t id = get_int(op->req->args, "id", 0);
	struct job *job = job_read_for_update(db, id, &op->busy);

	if (!job && !op->busy)
		no_such_job(id, &op->error);
	return job;
}

struct job *
read_running_job(struct db *db, struct op *op)
{
	const json_t *args = op->req->args;

	return job_read_running(
	    db, get_int(args, "id", 0), get_int(args, "attempt", 0), &op->busy, &op->error);
}

bool
suspend_job(struct db *db, struct op *op, struct job *job, struct suspension s)
{
	int64_t timeout = get_int(op->req->args, "timeout_ms", -1);

	if (job->requested_outcome != NO_OUTCOME)
		return false;
	if (get_bool(job_spec(job), "at_most_once"))
		return fail(&op->error, ERR_WRONG_STATE,
		    "a job runs again after %s %s, which --at-most-once forbids; submit it without",
		    s.kind == SUSPENDED_AWAIT ? "an" : "a", suspension_kind_names[s.kind]);
	if (timeout >= 0) {
		s.until = db->now + timeout;
		followup_add(
		    db, (struct followup){ job->id, job->attempt, FOLLOWUP_TIME_OUT }, s.until);
	}
	job->requested_outcome = s.kind == SUSPENDED_AT_GATE ? OUTCOME_PAUSED : OUTCOME_SUSPENDED;
	suspension_set(db, job, s);
	jobs_move(db, &job, 1);
	if (s.kind != SUSPENDED_AT_GATE)
		audit_add(db->audit, AUDIT_JOBS, "suspended", op->req->peer,
		    A_FIELDS(A_INT("job_id", job->id), A_STR("name", job->name),
			A_STR("kind", suspension_kind_names[s.kind]), A_STR("awaited", s.name)));
	return true;
}

struct job_progress *
progress_of(const struct request *req)
{
	struct attempt *a =
	    attempt_find(get_int(req->args, "id", 0), get_int(req->args, "attempt", 0));

	if (!a || a->phase == ATTEMPT_ENDED)
		return NULL;
	if (!a->progress)
		a->progress = job_progress_new(a->id);
	return a->progress;
}

void
note_replay(struct op *op, const char *what)
{
	struct job_progress *progress = progress_of(op->req);
	const char *warning =
	    progress ? job_progress_pass(progress, what, get_str(op->req->args, "name")) : NULL;

	if (warning)
		set_str(op->result, "warning", warning);
}
