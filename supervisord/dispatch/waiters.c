
#include "supervisord/dispatch/waiters.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/timer.h"
#include "supervisord/jobs/filter.h"
#include "supervisord/jobs/local_host.h"
#include "supervisord/store/store.h"
#include "supervisord/store/tally.h"

#define THRIFT 4 /* times as long between looks as the last one took */
#define LOOK_GAP 2
#define PRECISION 100 /* a long wait may end this fraction of its length late */
#define FAULT_GAP 250

struct wait {
	struct op op;
	GArray *ids;			    /* or NULL for a filter */
	json_t *answer;			    /* a cancel's */
	int64_t asked_at;		    /* by the store's clock */
	int64_t began, deadline, next_look; /* steady */
	uint64_t wakes;			    /* when it last looked */
	bool over;
};

static GQueue parked;
static struct event *timer;
static int64_t timer_at;
static uint64_t wakes;

static void
add_count(const struct cell *column, void *counts)
{
	set_int(counts, column[0].p, get_int(counts, column[0].p, 0) + column[1].n);
}

static json_t *
count_jobs(struct db *db, struct wait *w)
{
	const json_t *args = w->op.req->args;
	g_autoptr(json_t) rest = json_copy((json_t *)args);

	json_object_del(rest, "queue");
	if (!w->ids && !filter_given(rest))
		return tally_counts(tally_read(db), get_str(args, "queue"));

	json_t *counts = json_object();
	struct filter filter = filter_read(db, args, ANY_STATE, w->asked_at);

	for (int state = 0; state < JOB_STATES; state++)
		set_int(counts, job_state_names[state], 0);
	if (w->ids)
		db_each(db, "ids_counts", ARGS(IDS(w->ids->data, w->ids->len)), add_count, counts);
	for (int64_t from = 1; !w->ids && (from = db_int(db, "id_above", ARGS(INT(from)), 0));
	     from += WINDOW)
		db_each(db, "filter_counts",
		    ARGS(INT(from), INT(from + WINDOW - 1), FILTER_CELLS(filter)), add_count,
		    counts);
	return counts;
}

static void
run_wait(struct db *db, struct op *op)
{
	struct wait *w = (struct wait *)op;
	int64_t total = 0, unfinished = 0;

	if (!w->asked_at)
		w->asked_at = db->now;

	json_t *counts = count_jobs(db, w);

	for (int state = 0; state < JOB_STATES; state++) {
		total += get_int(counts, job_state_names[state], 0);
		unfinished +=
		    state_is_final(state) ? 0 : get_int(counts, job_state_names[state], 0);
	}
	if (w->ids && total < w->ids->len)
		ids_exist(db, w->ids, &op->error);
	w->over = unfinished == 0;
	op->result =
	    json_pack("{sb sI so}", "done", w->over, "total", (json_int_t)total, "jobs", counts);
}

static void
run_stop_wait(struct db *db, struct op *op)
{
	struct wait *w = (struct wait *)op;

	w->over = !db_int(db, "ids_stopping", ARGS(IDS(w->ids->data, w->ids->len)), 0);
	op->result = json_incref(w->answer);
}

static void
time_out(struct wait *w)
{
	const json_t *args = w->op.req->args;
	struct clock_text waited = duration_text(get_int(args, "timeout_ms", 0));

	if (w->op.error || get_bool(args, "partial"))
		return;
	if (w->answer)
		fail(&w->op.error, ERR_TIMEOUT,
		    "the cancel stands, but its processes were not gone after %s; see: %s why",
		    waited.s, local_host()->ctl);
	else
		fail(&w->op.error, ERR_TIMEOUT,
		    "not finished after %s; see what holds it up with: %s why", waited.s,
		    local_host()->ctl);
}

static int64_t
due_at(const struct wait *w)
{
	return w->wakes != wakes || w->op.error ? MIN(w->next_look, w->deadline) : w->deadline;
}

static void
look_at(int64_t at)
{
	if (at == INT64_MAX || (timer_at && timer_at <= at))
		return;

	timer_at = at;
	timer_set(timer, at - steady_now());
}

/* The least time from one look to the next, however many jobs end meanwhile. */
static int64_t
gap(const struct wait *w, int64_t now)
{
	return LOOK_GAP + MIN(THRIFT * (now - w->op.posted_at), 2 * SECOND) +
	    MIN((now - w->began) / PRECISION, 100);
}

/* It rides out a store that is away. */
static void
wait_done(struct op *op)
{
	struct wait *w = (struct wait *)op;
	int64_t now = steady_now();

	if (op->error ? op->error->code != ERR_STORE_UNAVAILABLE : w->over)
		return;
	if (now >= w->deadline || op->req->peer->gone || !timer) {
		time_out(w);
		return;
	}
	w->next_look = now + (op->error ? FAULT_GAP : gap(w, now));
	op_hold(op);
	g_queue_push_tail(&parked, w);
	look_at(due_at(w));
}

static void
on_timer(evutil_socket_t fd, short what, void *arg)
{
	int64_t now = steady_now();

	timer_at = 0;
	for (GList *l = parked.head, *next; l; l = next) {
		struct wait *w = l->data;

		next = l->next;
		if (due_at(w) > now && !w->op.req->peer->gone) {
			look_at(due_at(w));
			continue;
		}
		g_queue_delete_link(&parked, l);
		w->wakes = wakes;
		op_post(&w->op);
	}
}

void
waiters_wake(void)
{
	wakes++;
	waiters_tick();
}

void
waiters_tick(void)
{
	if (parked.length > 0)
		look_at(steady_now());
}

static void
wait_clear(struct op *op)
{
	struct wait *w = (struct wait *)op;

	g_clear_pointer(&w->ids, g_array_unref);
	json_decref(w->answer);
}

static struct wait *
wait_new(const struct op_type *type, struct request *req)
{
	struct wait *w = op_new(type, sizeof *w, req);
	int64_t timeout = get_int(req->args, "timeout_ms", -1);

	w->began = steady_now();
	w->deadline = timeout < 0 ? INT64_MAX : w->began + timeout;
	w->wakes = wakes;
	return w;
}

void
queue_wait(struct request *req)
{
	static const struct op_type wait_op = { THREAD_READER, run_wait, .done = wait_done,
		.clear = wait_clear };
	struct wait *w = wait_new(&wait_op, req);

	if (filter_ids(req->args, &w->ids, &w->op.error))
		op_post(&w->op);
	else
		op_finish(&w->op);
}

void
wait_until_stopped(struct request *req, GArray *ids, json_t *answer)
{
	static const struct op_type stop_op = { THREAD_READER, run_stop_wait, .done = wait_done,
		.clear = wait_clear };
	struct wait *w = wait_new(&stop_op, req);

	w->ids = ids;
	w->answer = answer;
	op_post(&w->op);
}

void
waiters_start(struct event_base *base)
{
	timer = evtimer_new(base, on_timer, NULL);
}

void
waiters_close(void)
{
	g_clear_pointer(&timer, event_free);
	for (struct wait *w; (w = g_queue_pop_head(&parked));)
		op_post(&w->op);
}
