/* schedule.set: creates a schedule, or replaces the one that has its name. */
#include "supervisord/cron/definition.h"
#include "supervisord/cron/schedule.h"
#include "supervisord/cron/view.h"
#include "supervisord/jobs/lock_path.h"
#include "supervisord/jobs/roster.h"
#include "supervisord/jobs/submit.h"
#include "supervisord/methods/schedule.h"
#include "supervisord/store/op.h"
#include "supervisord/store/store.h"

struct set_op {
	struct op op;
	struct definition definition;
};

static void
set_run(struct db *db, struct op *op)
{
	const struct definition *d = &((struct set_op *)op)->definition;
	const struct roster *roster = NULL;
	g_autofree char *warning = NULL;

	if (!declarations_refuse_change(db, "schedule", d->name, &op->error) ||
	    !admission_check_workers(db, &d->admission, &roster, &warning, &op->error))
		return;

	g_autoptr(schedule_t) s = definition_store(db, d);

	if (s == NULL)
		return;
	op->result = schedule_to_json(db, s);
	admission_set_warning(db, &d->admission, &roster, warning, op->result);
	if (get_bool(op->req->args, "dry_run")) {
		set_bool(op->result, "dry_run", true);
		db_abort(db);
	}
}

static void
set_clear(struct op *op)
{
	definition_clear(&((struct set_op *)op)->definition);
}

static void
post_set(struct request *req)
{
	static const struct op_type type = { THREAD_WRITER, set_run, .clear = set_clear };
	struct set_op *set = op_new(&type, sizeof *set, req);

	if (definition_init(&set->definition, req->args, req->peer, &set->op.error))
		op_post(&set->op);
	else
		op_finish(&set->op);
}

void
method_schedule_set(struct request *req)
{
	lock_path_prepare(req, post_set);
}
