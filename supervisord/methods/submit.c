/* The method "submit". */
#include "supervisord/jobs/submit.h"
#include "supervisord/dispatch/claim_request.h"
#include "supervisord/jobs/admission.h"
#include "supervisord/jobs/lock_path.h"
#include "supervisord/jobs/roster.h"
#include "supervisord/jobs/task_defaults.h"
#include "supervisord/jobs/view.h"
#include "supervisord/methods/methods.h"
#include "supervisord/store/lane.h"
#include "supervisord/store/op.h"
#include "supervisord/store/store.h"

struct submit {
	struct op op;
	struct admission admission;
	unsigned tasks_version; /* of the shared tasks that it was prepared with */
	char *warning;
};

static void
set_answer(struct db *db, struct submit *s, const struct roster **roster)
{
	const struct new_job *row = &s->admission.row;

	s->op.busy = row->result == ADMIT_BUSY;
	if (s->op.busy || !(s->op.result = admission_answer(db, &s->admission, &s->op.error)))
		return;
	if (!state_is_final(row->state))
		admission_set_warning(db, &s->admission, roster, s->warning, s->op.result);
	if (row->dry_run) {
		/* A real job is stored as blocked, and given its lock in the same transaction. */
		if (row->result == ADMIT_OK && row->state == JOB_BLOCKED && !row->after &&
		    !db_int(db, "lock_user", ARGS(TEXT(row->lock)), 0))
			set_str(s->op.result, "state", job_state_names[JOB_WAITING]);
		set_bool(s->op.result, "dry_run", true);
		json_object_set_new(s->op.result, "job", view_spec(s->admission.spec));
	}
}

/* Prepares the job again if its task's shared defaults have changed since, or were not yet read. */
static bool
follow_shared_tasks(struct submit *s)
{
	const struct request *req = s->op.req;
	unsigned version = shared_tasks_version();
	struct admission fresh;

	if (s->tasks_version == version || !job_task(req->args))
		return true;
	if (!admission_init(&fresh, req->args, req->peer, &s->op.error)) {
		admission_clear(&fresh);
		return false;
	}
	fresh.row.dry_run = s->admission.row.dry_run;
	admission_clear(&s->admission);
	s->admission = fresh;
	s->tasks_version = version;
	return true;
}

static bool
is_stored_as_waiting(const struct admission *a)
{
	return a->row.result == ADMIT_OK && a->row.state == JOB_WAITING && !a->row.dry_run &&
	    !a->row.lock && !a->row.after && !a->child;
}

static void
run_submits(struct db *db, struct op **ops, size_t n)
{
	g_autoptr(GPtrArray) allowed = g_ptr_array_sized_new(n);
	const struct roster *roster = NULL;
	const struct submit *previous = NULL;

	shared_tasks_refresh(db);
	for (size_t i = 0; i < n; i++) {
		struct submit *s = (struct submit *)ops[i];

		g_clear_pointer(&s->warning, g_free);
		if (!follow_shared_tasks(s))
			continue;
		/* The check depends only on the lane, which most jobs of a batch share. */
		if (previous && lane_equal(&previous->admission.row.lane, &s->admission.row.lane))
			s->warning = g_strdup(previous->warning);
		else if (!admission_check_workers(
			     db, &s->admission, &roster, &s->warning, &s->op.error))
			continue;
		previous = s;
		g_ptr_array_add(allowed, &s->admission);
	}
	jobs_submit(db, (struct admission **)allowed->pdata, allowed->len);
	for (size_t i = 0; i < n; i++)
		if (!ops[i]->error)
			set_answer(db, (struct submit *)ops[i], &roster);
	if (previous && allowed->len == 1 && is_stored_as_waiting(&previous->admission))
		db->just_added = &previous->admission.row;
}

static void
clear_submit(struct op *op)
{
	struct submit *s = (struct submit *)op;

	admission_clear(&s->admission);
	g_free(s->warning);
}

static void
post_submit(struct request *req)
{
	static const struct op_type submit_op = { THREAD_WRITER, .run_many = run_submits,
		.clear = clear_submit };
	struct submit *s = op_new(&submit_op, sizeof *s, req);
	bool dry_run = get_bool(req->args, "dry_run");

	json_object_del(req->args, "dry_run");
	s->tasks_version = shared_tasks_version();
	if (!admission_init(&s->admission, req->args, req->peer, &s->op.error)) {
		op_finish(&s->op);
		return;
	}
	s->admission.row.dry_run = dry_run;
	s->op.cheap = new_job_is_unconditional(&s->admission.row) && !s->admission.lock &&
	    !s->admission.debounce_key;
	op_post(&s->op);
	/* So that one commit both stores the job and claims it. */
	claim_request();
}

void
method_submit(struct request *req)
{
	lock_path_prepare(req, post_submit);
}
