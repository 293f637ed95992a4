/*
 * The method "wait": it answers once all the chosen jobs are final.  It counts them, and watches
 * the newest that is unfinished.  Only when that one has changed does it count again.  The method
 * "count" answers after the first count.
 */
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/text.h"
#include "supervisord/dispatch/waiters.h"
#include "supervisord/jobs/local_host.h"
#include "supervisord/jobs/search.h"
#include "supervisord/methods/methods.h"
#include "supervisord/store/cell.h"
#include "supervisord/store/op.h"
#include "supervisord/store/store.h"
#include "supervisord/store/tally.h"

#define COUNT_PAGE 10000

struct counts {
	int64_t by_state[JOB_STATES];
	int64_t newest_unfinished;
	int64_t next_id; /* where a filter's next page begins; 0 after the last */
};

struct wait {
	struct waiter waiter;
	GArray *ids;	  /* or NULL for a filter */
	int64_t asked_at; /* by the store's clock; "--since 1h" counts back from here */
	struct counts earlier_pages, counts;
};

static void
add_jobs(struct counts *c, enum job_state state, int64_t count, int64_t highest_id)
{
	c->by_state[state] += count;
	if (!state_is_final(state))
		c->newest_unfinished = MAX(c->newest_unfinished, highest_id);
}

/* The columns are a state, a count and the highest id. */
static void
add_count(const struct cell *column, void *counts)
{
	add_jobs(counts, text_index(job_state_names, column[0].p), column[1].n, column[2].n);
}

static bool
has_filter_besides_queue(const json_t *args)
{
	g_autoptr(json_t) rest = json_copy((json_t *)args);

	json_object_del(rest, "queue");
	return filter_given(rest);
}

static void
count_page_of_matches(struct db *db, const json_t *args, struct filter filter, struct counts *c)
{
	struct search search = { { c->next_id, db_int(db, "job_highest", NULL, 0) } };
	const GArray *found =
	    search_is_needed(args) ? search_jobs(db, args, filter, &search) : NULL;

	if (!found) {
		const GArray *ids = window_read(db, filter, &search.window, COUNT_PAGE);

		db_each(db, "filter_counts", MATCH_ARGS(ids, filter, 0), add_count, c);
	}
	for (guint i = 0; found && i < found->len; i++) {
		const struct match *m = &g_array_index(found, struct match, i);

		add_jobs(c, m->state, 1, m->id);
	}
	c->next_id = db_int(db, "id_above", ARGS(INT(search.window.to + 1)), 0);
}

/* Adds up the chosen jobs by state.  For a whole queue the tally has the answer. */
static void
count_jobs(struct db *db, const struct wait *w, struct counts *counts)
{
	const json_t *args = w->waiter.op.req->args;

	if (w->ids) {
		db_each(db, "ids_counts", ARGS(IDS(w->ids->data, w->ids->len)), add_count, counts);
	} else if (has_filter_besides_queue(args)) {
		count_page_of_matches(
		    db, args, filter_read(db, args, ANY_STATE, w->asked_at), counts);
	} else {
		tally_read_totals(db, get_str(args, "queue"), counts->by_state);
	}
}

/* A job that has changed since it was counted gets a watch that fires at once. */
static void
watch_job(struct db *db, struct waiter *w, int64_t id)
{
	struct job *job = id ? job_read(db, id) : NULL;
	bool is_unfinished = job && !state_is_final(job->state);

	job_hide_claim(job);
	w->watch = (struct job_watch){ id, is_unfinished ? job->attempt : -1,
		is_unfinished ? job->state : JOB_WAITING, get_str(w->op.req->args, "queue") };
}

static void
run_wait(struct db *db, struct op *op)
{
	struct wait *w = (struct wait *)op;
	const int64_t *counts = w->counts.by_state;
	int64_t total = 0, unfinished = 0;
	json_t *jobs = json_object();

	if (!w->asked_at)
		w->asked_at = db->now;
	w->counts = w->earlier_pages;
	count_jobs(db, w, &w->counts);
	for (int state = 0; state < JOB_STATES; state++) {
		total += counts[state];
		unfinished += state_is_final(state) ? 0 : counts[state];
		set_int(jobs, job_state_names[state], counts[state]);
	}
	if (w->ids && total < w->ids->len)
		ids_exist(db, w->ids, &op->error);
	w->waiter.has_more = w->counts.next_id != 0;
	if (total == 0 && !w->waiter.has_more && get_bool(op->req->args, "fail_if_none") &&
	    !op->error)
		fail(&op->error, ERR_NOT_FOUND, "no job matches; see what there is with: %s list",
		    local_host_for(db)->ctl);
	w->waiter.satisfied = unfinished == 0 && !w->waiter.has_more;
	watch_job(db, &w->waiter, w->waiter.has_more ? 0 : w->counts.newest_unfinished);
	op->result = json_pack(
	    "{sb sI so}", "done", unfinished == 0, "total", (json_int_t)total, "jobs", jobs);
}

static void
wait_done(struct op *op)
{
	struct wait *w = (struct wait *)op;

	w->earlier_pages = w->waiter.has_more && !op->error ? w->counts : (struct counts){ 0 };
	waiter_done(op);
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
	static const struct op_type wait_op = { THREAD_READER, run_wait, .done = wait_done,
		.clear = wait_clear };
	struct wait *w = waiter_new(&wait_op, sizeof *w, req, on_timeout);

	if (filter_ids(req->args, &w->ids, &w->waiter.op.error))
		op_post(&w->waiter.op);
	else
		op_finish(&w->waiter.op);
}

static void
run_count(struct db *db, struct op *op)
{
	const struct wait *w = (struct wait *)op;

	run_wait(db, op);
	json_object_del(op->result, "done");
	set_time(op->result, "counted_at", w->asked_at + 1);
}

static void
count_done(struct op *op)
{
	struct wait *w = (struct wait *)op;

	w->earlier_pages = w->counts;
	if (!op->error && w->waiter.has_more && !op->req->peer->gone) {
		op_clear_outcome(op);
		op_post(op);
	}
}

void
method_count(struct request *req)
{
	static const struct op_type count_op = { THREAD_READER, run_count, .done = count_done };
	struct wait *w = op_new(&count_op, sizeof *w, req);

	if (filter_check(req->args, &w->waiter.op.error))
		op_post(&w->waiter.op);
	else
		op_finish(&w->waiter.op);
}
