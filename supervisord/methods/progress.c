/* The method "progress". */
#include <inttypes.h>

#include "lib/base/error.h"
#include "supervisord/methods/in_job.h"
#include "supervisord/methods/methods.h"

static bool
check_report(const json_t *args, GError **err)
{
	int64_t done = get_int(args, "done", -1), total = get_int(args, "total", -1);

	if (done < 0 && (total >= 0 || !get_str(args, "message")))
		return fail(err, ERR_INVALID, "give how much is done, or a message, or both");
	return total < 0 || done <= total ||
	    fail(err, ERR_INVALID, "%" PRId64 " done is more than the total of %" PRId64, done,
		total);
}

static void
run_check(struct db *db, struct op *op)
{
	read_running_job(db, op);
}

static void
report_once(struct op *op)
{
	if (op->error)
		return;

	struct job_progress *progress = job_progress_new((struct attempt_id){
	    get_int(op->req->args, "id", 0), get_int(op->req->args, "attempt", 0) });

	job_progress_report(progress, g_steal_pointer(&op->req));
	job_progress_flush(progress);
	job_progress_free(progress);
}

void
method_progress(struct request *req)
{
	/* For an attempt that is not known here, the store says whether it is running. */
	static const struct op_type check_op = { THREAD_WRITER, run_check, .done = report_once };
	g_autoptr(GError) err = NULL;

	if (!check_report(req->args, &err))
		req->answer(req, NULL, err);
	else if (progress_of(req))
		job_progress_report(progress_of(req), req);
	else
		op_post_new(&check_op, req);
}
