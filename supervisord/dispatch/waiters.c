#include "supervisord/dispatch/waiters.h"

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/timer.h"

#define READ_BACKOFF_FACTOR 4 /* the pause after a read, in multiples of its time */
#define READ_GAP 2
#define PRECISION 100 /* a long wait may end this fraction of its length late */
#define FAULT_GAP 250

static GQueue parked;
static GQueue paging; /* only the first is posted, so that other reads get in between */
static struct deadline next_due;
static uint64_t wakes;

static int64_t
due_at(const struct waiter *w)
{
	bool woken = w->watch.id ? w->watch_fired : w->wakes != wakes;

	return woken || w->op.error ? MIN(w->next_read, w->deadline) : w->deadline;
}

/* The least time from one read to the next, however many jobs end meanwhile. */
static int64_t
pause_after_read(const struct waiter *w, int64_t now)
{
	return READ_GAP + MIN(READ_BACKOFF_FACTOR * (now - w->op.posted_at), 2 * SECOND) +
	    MIN((now - w->began) / PRECISION, 100);
}

static void
on_watch_fired(void *arg)
{
	struct waiter *w = arg;

	w->watch_fired = true;
	deadline_no_later_than(&next_due, due_at(w));
}

static void
park(struct waiter *w)
{
	op_hold(&w->op);
	g_queue_push_tail(&parked, w);
	w->watch_fired = false;
	if (w->watch.id && !w->op.error) {
		w->watch.began = w->began;
		w->watch.on_change = on_watch_fired;
		w->watch.arg = w;
		job_watch_add(&w->watch);
	}
	deadline_no_later_than(&next_due, due_at(w));
}

static void
unpark(struct waiter *w)
{
	job_watch_remove(&w->watch);
	w->wakes = wakes;
	if (w->op.type->run)
		op_post(&w->op);
	else
		op_finish(&w->op);
}

/* Returns whether the waiter goes on with another page. */
static bool
take_turns(struct waiter *w)
{
	bool goes_on = w->has_more && !w->op.error && !w->op.req->peer->gone;

	if (w->has_turn)
		g_queue_pop_head(&paging);
	w->has_turn = false;
	if (goes_on) {
		op_hold(&w->op);
		g_queue_push_tail(&paging, w);
	}

	struct waiter *first = g_queue_peek_head(&paging);

	if (first && !first->has_turn) {
		first->has_turn = true;
		op_post(&first->op);
	}
	return goes_on;
}

void
waiter_watch_only(struct waiter *w)
{
	if (next_due.timer)
		park(w);
	else
		op_finish(&w->op);
}

void
waiter_done(struct op *op)
{
	struct waiter *w = (struct waiter *)op;
	int64_t now = steady_now();

	if (take_turns(w))
		return;
	if (op->error ? op->error->code != ERR_STORE_UNAVAILABLE : w->satisfied)
		return;
	if (now >= w->deadline || op->req->peer->gone || !next_due.timer) {
		if (!op->error)
			w->on_timeout(w);
		return;
	}
	w->next_read = now + (op->error ? FAULT_GAP : pause_after_read(w, now));
	park(w);
}

static void
post_due_waiters(void)
{
	int64_t now = steady_now();

	for (GList *l = parked.head, *next; l; l = next) {
		struct waiter *w = l->data;

		next = l->next;
		if (due_at(w) > now && !w->op.req->peer->gone) {
			deadline_no_later_than(&next_due, due_at(w));
			continue;
		}
		g_queue_delete_link(&parked, l);
		unpark(w);
	}
}

void
waiters_wake(void)
{
	wakes++;
	job_watches_wake();
	waiters_tick();
}

void
waiters_tick(void)
{
	if (parked.length > 0)
		deadline_no_later_than(&next_due, steady_now());
}

void *
waiter_new(const struct op_type *type, size_t size, struct request *req,
    void (*on_timeout)(struct waiter *w))
{
	struct waiter *w = op_new(type, size, req);
	int64_t timeout = get_int(req->args, "timeout_ms", -1);

	w->on_timeout = on_timeout;
	w->began = steady_now();
	w->deadline = timeout < 0 ? INT64_MAX : w->began + timeout;
	w->wakes = wakes;
	return w;
}

void
waiters_start(struct event_base *base)
{
	deadline_init(&next_due, base, post_due_waiters);
	job_watches_start(base);
}

void
waiters_close(void)
{
	deadline_clear(&next_due);
	for (struct waiter *w; (w = g_queue_pop_head(&parked));)
		unpark(w);
	job_watches_close();
}
