#include "supervisord/jobs/wake.h"

#include "supervisord/jobs/children.h"
#include "supervisord/jobs/steps.h"
#include "supervisord/jobs/suspension.h"

static const struct endings {
	enum step_kind answered, timed_out;
} endings[SUSPENSION_KINDS] = {
	[SUSPENDED_AT_GATE] = { STEP_APPROVED_GATE, STEP_GATE_TIMED_OUT },
	[SUSPENDED_AWAIT] = { STEP_EVENT_SENT, STEP_EVENT_TIMED_OUT },
};

static bool
has_ended(struct db *db, const struct job *job, struct suspension s)
{
	if (s.kind == SUSPENDED_JOIN)
		return child_set_is_finished(child_set_read(db, job->id, s.name));
	if (s.kind != SUSPENDED_AT_GATE && s.kind != SUSPENDED_AWAIT)
		return false;
	return step_exists(db, job, endings[s.kind].answered, s.name) ||
	    (s.until && step_exists(db, job, endings[s.kind].timed_out, s.name));
}

bool
job_may_wake(struct db *db, const struct job *job)
{
	return (job->state == JOB_BLOCKED || job->state == JOB_PAUSED) &&
	    has_ended(db, job, suspension_of(db, job));
}

bool
job_wake(struct db *db, struct job *job)
{
	if (!job_may_wake(db, job))
		return false;
	if (suspension_of(db, job).until)
		db_send(db, "timeouts_forget", ARGS(IDS(&job->id, 1)));
	job->state = JOB_WAITING;
	job->run_at = db->now;
	job->gate = NULL;
	return true;
}

void
job_time_out(struct db *db, const struct job *job)
{
	struct suspension s = suspension_of(db, job);

	if ((s.kind != SUSPENDED_AT_GATE && s.kind != SUSPENDED_AWAIT) || has_ended(db, job, s))
		return;
	step_add(db, job, endings[s.kind].timed_out, s.name, NULL, false);
	audit_add(db->audit, AUDIT_JOBS, "wait_timed_out", NULL,
	    A_FIELDS(A_INT("job_id", job->id), A_STR("name", job->name),
		A_STR(s.kind == SUSPENDED_AT_GATE ? "gate" : "awaited", s.name)));
}
