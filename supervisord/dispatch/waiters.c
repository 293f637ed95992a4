#include "supervisord/dispatch/waiters.h"

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/timer.h"

#define READ_BACKOFF_FACTOR 4 /* the pause after a read, in multiples of its time */
#define READ_GAP 2
#define PRECISION 100 /* a long wait may end this fraction of its length late */
#define FAULT_GAP 250

static GQueue parked;
static struct deadline next_due;
static uint64_t wakes;

static int64_t
due_at(const struct waiter *w)
{
	return w->wakes != wakes || w->op.error ? MIN(w->next_read, w->deadline) : w->deadline;
}

/* The least time from one read to the next, however many jobs end meanwhile. */
static int64_t
pause_after_read(const struct waiter *w, int64_t now)
{
	return READ_GAP + MIN(READ_BACKOFF_FACTOR * (now - w->op.posted_at), 2 * SECOND) +
	    MIN((now - w->began) / PRECISION, 100);
}

void
waiter_done(struct op *op)
{
	struct waiter *w = (struct waiter *)op;
	int64_t now = steady_now();

	if (op->error ? op->error->code != ERR_STORE_UNAVAILABLE : w->satisfied)
		return;
	if (now >= w->deadline || op->req->peer->gone || !next_due.timer) {
		if (!op->error)
			w->on_timeout(w);
		return;
	}
	w->next_read = now + (op->error ? FAULT_GAP : pause_after_read(w, now));
	op_hold(op);
	g_queue_push_tail(&parked, w);
	deadline_no_later_than(&next_due, due_at(w));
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
}

void
waiters_close(void)
{
	deadline_clear(&next_due);
	for (struct waiter *w; (w = g_queue_pop_head(&parked));)
		op_post(&w->op);
}
