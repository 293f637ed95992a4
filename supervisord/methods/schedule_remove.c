/* schedule.remove: deletes a schedule and its runs.  Its jobs are left alone. */
#include "supervisord/cron/schedule.h"
#include "supervisord/jobs/declaration.h"
#include "supervisord/methods/schedule.h"
#include "supervisord/store/op.h"
#include "supervisord/store/store.h"

static void
remove_run(struct db *db, struct op *op)
{
	g_autoptr(schedule_t) s =
	    schedule_read_for_update(db, get_str(op->req->args, "name"), &op->error);

	if (s == NULL || !declarations_release(db, "schedule", s->name, &op->error))
		return;
	schedule_delete(db, s->name, op->req->peer);
	op->result = json_pack("{so sb}", "name", value_str(s->name), "removed", true);
}

void
method_schedule_remove(struct request *req)
{
	static const struct op_type type = { THREAD_WRITER, remove_run };

	op_post_new(&type, req);
}
