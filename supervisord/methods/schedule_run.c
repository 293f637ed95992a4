/* schedule.run: submits a schedule's job now, without waiting for a tick. */
#include "supervisord/cron/fire.h"
#include "supervisord/cron/schedule.h"
#include "supervisord/methods/schedule.h"
#include "supervisord/store/op.h"
#include "supervisord/store/store.h"

static void
fire_run(struct db *db, struct op *op)
{
	g_autoptr(schedule_t) s =
	    schedule_read_for_update(db, get_str(op->req->args, "name"), &op->error);

	if (s != NULL && schedule_check_readable(s, &op->error))
		op->result = fire_by_hand(db, s, op->req->peer, &op->error);
}

void
method_schedule_run(struct request *req)
{
	static const struct op_type type = { THREAD_WRITER, fire_run };

	op_post_new(&type, req);
}
