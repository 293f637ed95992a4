/* The method "wait": it answers once all the chosen jobs are final. */
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/text.h"
#include "supervisord/dispatch/waiters.h"
#include "supervisord/jobs/filter.h"
#include "supervisord/jobs/local_host.h"
#include "supervisord/methods/methods.h"
#include "supervisord/store/cell.h"
#include "supervisord/store/op.h"
#include "supervisord/store/store.h"
#include "supervisord/store/tally.h"

struct wait {
	struct waiter waiter;
	GArray *ids;	  /* or NULL for a filter */
	int64_t asked_at; /* by the store's clock; "--since 1h" counts back from here */
};

/* The columns are a state and a count. */
static void
add_count(const struct cell *column, void *counts)
{
	((int64_t *)counts)[text_index(job_state_names, column[0].p)] += column[1].n;
}

static bool
has_filter_besides_queue(const json_t *args)
{
	g_autoptr(json_t) rest = json_copy((json_t *)args);

	json_object_del(rest, "queue");
	return filter_given(rest);
}

static void
count_matches(struct db *db, struct filter filter, int64_t *counts)
{
	for (int64_t from = 1; (from = db_int(db, "id_above", ARGS(INT(from)), 0)); from += WINDOW)
		db_each(db, "filter_counts",
		    ARGS(INT(from), INT(from + WINDOW - 1), FILTER_CELLS(filter)), add_count,
		    counts);
}

/* Adds up the chosen jobs by state.  For a whole queue the tally has the answer. */
static void
count_jobs(struct db *db, const struct wait *w, int64_t *counts)
{
	const json_t *args = w->waiter.op.req->args;

	if (w->ids) {
		db_each(db, "ids_counts", ARGS(IDS(w->ids->data, w->ids->len)), add_count, counts);
	} else if (has_filter_besides_queue(args)) {
		count_matches(db, filter_read(db, args, ANY_STATE, w->asked_at), counts);
	} else {
		const GArray *tally = tally_read(db);

		for (int state = 0; state < JOB_STATES; state++)
			counts[state] = tally_count(tally, get_str(args, "queue"), state);
	}
}

static void
run_wait(struct db *db, struct op *op)
{
	struct wait *w = (struct wait *)op;
	int64_t counts[JOB_STATES] = { 0 }, total = 0, unfinished = 0;
	json_t *jobs = json_object();

	if (!w->asked_at)
		w->asked_at = db->now;
	count_jobs(db, w, counts);
	for (int state = 0; state < JOB_STATES; state++) {
		total += counts[state];
		unfinished += state_is_final(state) ? 0 : counts[state];
		set_int(jobs, job_state_names[state], counts[state]);
	}
	if (w->ids && total < w->ids->len)
		ids_exist(db, w->ids, &op->error);
	w->waiter.satisfied = unfinished == 0;
	op->result = json_pack(
	    "{sb sI so}", "done", unfinished == 0, "total", (json_int_t)total, "jobs", jobs);
}

static void
on_timeout(struct waiter *w)
{
	const json_t *args = w->op.req->args;

	if (!get_bool(args, "partial"))
		fail(&w->op.error, ERR_TIMEOUT,
		    "not finished after %s; see what holds it up with: %s why",
		    duration_text(get_int(args, "timeout_ms", 0)).s, local_host()->ctl);
}

static void
wait_clear(struct op *op)
{
	g_clear_pointer(&((struct wait *)op)->ids, g_array_unref);
}

void
method_wait(struct request *req)
{
	static const struct op_type wait_op = { THREAD_READER, run_wait, .done = waiter_done,
		.clear = wait_clear };
	struct wait *w = waiter_new(&wait_op, sizeof *w, req, on_timeout);

	if (filter_ids(req->args, &w->ids, &w->waiter.op.error))
		op_post(&w->waiter.op);
	else
		op_finish(&w->waiter.op);
}
