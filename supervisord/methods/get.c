/* The method "get". */
#include "supervisord/jobs/view.h"
#include "supervisord/methods/methods.h"
#include "supervisord/store/job.h"
#include "supervisord/store/op.h"
#include "supervisord/store/store.h"

static void
run_get(struct db *db, struct op *op)
{
	int64_t id = get_int(op->req->args, "id", 0);

	if (!(op->result = view_job(db, id)))
		no_such_job(id, &op->error);
}

void
method_get(struct request *req)
{
	static const struct op_type get_op = { THREAD_READER, run_get };

	op_post_new(&get_op, req);
}
