#include "supervisord/dispatch/hints.h"

#include "lib/base/timer.h"
#include "supervisord/base/single_flight.h"
#include "supervisord/dispatch/lease.h"
#include "supervisord/store/cell.h"
#include "supervisord/store/op.h"
#include "supervisord/store/store.h"

#define HINT_GAP 2 /* the pause after each, so that a busy host sends few */

struct hint {
	struct op op;
	unsigned news;
};

static struct event *gap_timer;
static struct single_flight sending;
static unsigned unsent;

/* It has its own transaction, since NOTIFY holds a lock of the whole server through the commit. */
static void
run_hint(struct db *db, struct op *op)
{
	db_exec(db, "notify", ARGS(TEXT(db_printf(db, "%u", ((struct hint *)op)->news))));
}

static void
hint_done(struct op *op)
{
	timer_set(gap_timer, HINT_GAP);
}

void
hints_send(unsigned news)
{
	static const struct op_type hint_op = { THREAD_HEARTBEAT, run_hint, .done = hint_done };

	if (lease_has_other_hosts())
		unsent |= news & NEWS_SHARED;
	if (!unsent || !single_flight_begin(&sending))
		return;
	struct hint *h = op_new(&hint_op, sizeof *h, NULL);
	h->news = unsent;
	unsent = 0;
	op_post(&h->op);
}

static void
on_gap_over(evutil_socket_t fd, short what, void *arg)
{
	if (single_flight_end(&sending))
		hints_send(0);
}

void
hints_start(struct event_base *base)
{
	gap_timer = evtimer_new(base, on_gap_over, NULL);
}

void
hints_close(void)
{
	g_clear_pointer(&gap_timer, event_free);
}
