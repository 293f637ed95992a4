/*
 * The methods "sleep", "await" and "join", and "send", which answers an await.  Each of the three
 * either replays how its wait ended, or has the attempt ended and says that it is not done.
 */
#include <inttypes.h>

#include "lib/base/error.h"
#include "supervisord/jobs/children.h"
#include "supervisord/jobs/move.h"
#include "supervisord/jobs/steps.h"
#include "supervisord/jobs/wake.h"
#include "supervisord/methods/in_job.h"
#include "supervisord/methods/methods.h"

#define JOIN_PAGE 2000
#define JOIN_PAGE_BYTES (256 << 10) /* so that the values of a page fit into a message */

static void
run_sleep(struct db *db, struct op *op)
{
	struct job *job = read_running_job(db, op);
	struct suspension s = { SUSPENDED_SLEEP, get_str(op->req->args, "name"),
		.until = db->now + get_int(op->req->args, "duration_ms", 0) };
	g_autoptr(json_t) slept = job ? step_read(db, job, STEP_SLEEP, s.name) : NULL;

	if (job && !slept && suspend_job(db, op, job, s))
		step_add_sleep(db, job, s.name, s.until);
	op->result =
	    json_pack("{sb}", "done", slept && get_int(slept, "attempt", 0) < job->attempt);
}

/* An event that was sent takes its place among the steps when the job first asks for it. */
static json_t *
receive_event(struct db *db, const struct job *job, const char *name)
{
	db_send(db, "event_receive", ARGS(INT(job->id), TEXT(name), INT(job->attempt)));
	return step_read(db, job, STEP_EVENT_RECEIVED, name);
}

static void
run_await(struct db *db, struct op *op)
{
	struct job *job = read_running_job(db, op);
	const char *name = get_str(op->req->args, "name");
	g_autoptr(json_t) event = job ? receive_event(db, job, name) : NULL;
	bool timed_out = job && !event && step_exists(db, job, STEP_EVENT_TIMED_OUT, name);

	if (job && !event && !timed_out)
		suspend_job(db, op, job, (struct suspension){ SUSPENDED_AWAIT, name });
	op->result = json_pack("{sb sb sO?}", "done", event || timed_out, "timed_out", timed_out,
	    "value", json_object_get(event, "output"));
}

static bool
may_send(struct db *db, const struct job *job, const char *name, GError **err)
{
	if (state_is_final(job->state))
		return fail(err, ERR_WRONG_STATE,
		    "job %" PRId64 " is %s, so it can be sent no event%s", job->id,
		    job_state_names[job->state],
		    job->state == JOB_COMPLETED ? "" : "; retry it first");
	if (step_exists(db, job, STEP_EVENT_TIMED_OUT, name))
		return fail(err, ERR_WRONG_STATE,
		    "job %" PRId64
		    " gave up on the event %s at its timeout, and has gone on without it",
		    job->id, name);
	if (step_exists(db, job, STEP_EVENT_SENT, name) ||
	    step_exists(db, job, STEP_EVENT_RECEIVED, name))
		return fail(err, ERR_WRONG_STATE,
		    "job %" PRId64 " has been sent the event %s already, and the first one stands",
		    job->id, name);
	return true;
}

static void
run_send(struct db *db, struct op *op)
{
	struct job *job = read_job_for_update(db, op);
	const char *name = get_str(op->req->args, "name");

	if (!job || !may_send(db, job, name, &op->error))
		return;
	step_add(db, job, STEP_EVENT_SENT, name, json_object_get(op->req->args, "value"), false);
	audit_add(db->audit, AUDIT_JOBS, "event_sent", op->req->peer,
	    A_FIELDS(A_INT("job_id", job->id), A_STR("name", job->name), A_STR("awaited", name)));
	if (job_wake(db, job))
		jobs_move(db, &job, 1);
	op->result = json_pack(
	    "{sI ss}", "id", (json_int_t)job->id, "state", job_state_names[job_shown_state(job)]);
}

struct page {
	struct db *db;
	GArray *ids;
	int64_t bytes;
	bool full;
};

/* The columns are a child's id and the size of its ending. */
static void
add_to_page(const struct cell *column, void *arg)
{
	struct page *page = arg;

	g_array_append_vals(page->ids, &column[0].n, 1);
	page->bytes += column[1].n;
	page->full = page->bytes >= JOIN_PAGE_BYTES || page->ids->len == JOIN_PAGE;
	if (page->full)
		db_skip_remaining_rows(page->db);
}

/* The columns are job_id, name, state, exit_code, error and result. */
static void
add_child(const struct cell *column, void *list)
{
	json_array_append_new(list,
	    json_pack("{sI so so so? so so?}", "id", (json_int_t)column[0].n, "name",
		value_str(column[1].p), "state", value_str(column[2].p), "exit_code",
		column[3].null ? NULL : json_integer(column[3].n), "error", value_str(column[4].p),
		"result",
		column[5].null ? NULL :
				 json_loads(column[5].p, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL)));
}

static json_t *
read_children(struct db *db, int64_t set, int64_t cursor)
{
	struct page page = { db, db_array(db, sizeof(int64_t)) };
	json_t *list = json_array();

	db_each(
	    db, "children_sizes", ARGS(INT(set), INT(cursor), INT(JOIN_PAGE)), add_to_page, &page);
	db_each(db, "children_page", ARGS(IDS(page.ids->data, page.ids->len)), add_child, list);
	return json_pack("{sb so so?}", "done", true, "children", list, "next",
	    page.full ? json_integer(g_array_index(page.ids, int64_t, page.ids->len - 1)) : NULL);
}

static void
run_join(struct db *db, struct op *op)
{
	struct job *job = read_running_job(db, op);
	const char *name = get_str(op->req->args, "name");

	if (!job)
		return;

	struct child_set set = child_set_join(db, job->id, name, &op->busy);

	if (set.joined) {
		step_add(db, job, STEP_JOIN, name, NULL, false);
		op->result = read_children(db, set.id, get_int(op->req->args, "cursor", 0));
	} else if (!op->busy) {
		suspend_job(db, op, job, (struct suspension){ SUSPENDED_JOIN, name });
		op->result = json_pack("{sb s[] sn}", "done", false, "children", "next");
	}
	if (op->error)
		db_abort(db);
}

static void
wait_done(struct op *op)
{
	if (!op->error && get_bool(op->result, "done") && !json_object_get(op->req->args, "cursor"))
		note_replay(op, op->req->method);
}

void
method_sleep(struct request *req)
{
	static const struct op_type type = { THREAD_WRITER, run_sleep, .done = wait_done };

	op_post_new(&type, req);
}

void
method_await(struct request *req)
{
	static const struct op_type type = { THREAD_WRITER, run_await, .done = wait_done };

	op_post_new(&type, req);
}

void
method_join(struct request *req)
{
	static const struct op_type type = { THREAD_WRITER, run_join, .done = wait_done };

	op_post_new(&type, req);
}

void
method_send(struct request *req)
{
	static const struct op_type type = { THREAD_WRITER, run_send };

	op_post_new(&type, req);
}
