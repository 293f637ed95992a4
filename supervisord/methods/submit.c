/* The method "submit". */
#include "supervisord/dispatch/dispatch.h"
#include "supervisord/dispatch/queue.h"
#include "supervisord/jobs/admit.h"
#include "supervisord/jobs/view.h"
#include "supervisord/store/store.h"
#include "supervisord/store/tally.h"

struct submit {
	struct op op;
	struct admission admission;
	char *warning;
};

static void
answer(struct db *db, struct submit *s)
{
	const struct new_job *e = &s->admission.row;

	s->op.busy = e->result == ADMIT_BUSY;
	if (s->op.busy || !(s->op.result = admission_answer(db, &s->admission, &s->op.error)))
		return;
	if (s->warning && !state_is_final(e->state))
		set_str(s->op.result, "warning", s->warning);
	if (e->dry_run) {
		set_bool(s->op.result, "dry_run", true);
		json_object_set_new(s->op.result, "job", view_spec(s->admission.spec));
	}
}

static void
run_submits(struct db *db, struct op **ops, size_t n)
{
	g_autoptr(GPtrArray) allowed = g_ptr_array_sized_new(n);
	g_autoptr(json_t) roster = NULL;
	const struct submit *passed = NULL;

	for (size_t i = 0; i < n; i++) {
		struct submit *s = (struct submit *)ops[i];

		g_clear_pointer(&s->warning, g_free);
		/* The guard judges a lane, and most batches are of one. */
		if (passed && lane_equal(&passed->admission.row.lane, &s->admission.row.lane))
			s->warning = g_strdup(passed->warning);
		else if (!admission_guard(db, &s->admission, &roster, &s->warning, &s->op.error))
			continue;
		passed = s;
		g_ptr_array_add(allowed, &s->admission);
	}
	admit(db, (struct admission **)allowed->pdata, allowed->len);
	for (size_t i = 0; i < n; i++)
		if (!ops[i]->error)
			answer(db, (struct submit *)ops[i]);
}

static void
clear_submit(struct op *op)
{
	struct submit *s = (struct submit *)op;

	admission_clear(&s->admission);
	g_free(s->warning);
}

void
queue_submit(struct request *req)
{
	static const struct op_type submit_op = { THREAD_WRITER, .run_many = run_submits,
		.clear = clear_submit };
	struct submit *s = op_new(&submit_op, sizeof *s, req);
	bool dry_run = get_bool(req->args, "dry_run");

	json_object_del(req->args, "dry_run");
	if (!admission_init(&s->admission, req->args, req->peer, &s->op.error)) {
		op_finish(&s->op);
		return;
	}
	s->admission.row.dry_run = dry_run;
	s->op.cheap = new_job_is_unconditional(&s->admission.row) && !s->admission.lock;
	op_post(&s->op);
	/* So that one commit both stores the job and claims it. */
	dispatch_wake();
}
