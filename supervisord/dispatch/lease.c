#include <inttypes.h>
#include <unistd.h>

#include "lib/base/timer.h"
#include "supervisord/base/log.h"
#include "supervisord/dispatch/attempts.h"
#include "supervisord/dispatch/dispatch.h"
#include "supervisord/dispatch/lease.h"
#include "supervisord/jobs/local_host.h"
#include "supervisord/store/store.h"

#define HINT_GAP 2 /* so that a busy host sends few */

struct heartbeat {
	struct op op;
	bool last;
	int64_t lease, sent_at, others;
};

struct hint {
	struct op op;
	unsigned news;
};

static struct {
	struct event *beat_timer, *expiry_timer, *hint_timer;
	int64_t until; /* steady; 0 if there is no lease */
	unsigned epoch;
	bool beating, again, leaving, left;
	int64_t others; /* hosts that are alive */
	unsigned untold;
	bool hinting;
} lease;

static void
arm(struct event *timer, int64_t ms)
{
	if (timer)
		timer_set(timer, ms);
}

int64_t
lease_left(void)
{
	if (!store_is_shared())
		return local_host()->lease;
	return lease.until ? MAX(lease.until - steady_now(), 0) : 0;
}

unsigned
lease_epoch(void)
{
	return lease.epoch;
}

static void
check_expiry(void)
{
	if (!lease.until || lease_left() > 0)
		return;
	lease.until = 0;
	lease.epoch++;
	log_warn(
	    "this host's lease has run out, so its running jobs (%zu) are ended", attempts_alive());
	audit(AUDIT_SUPERVISOR, "health_error", NULL, A_FIELDS(A_STR("reason", "lease_expired")));
	attempts_stop(
	    true, OUTCOME_STALLED, "its host could not reach the store for a whole lease");
}

static void
on_expiry(evutil_socket_t fd, short what, void *arg)
{
	check_expiry();
	if (lease.until)
		arm(lease.expiry_timer, lease_left());
}

static void
run_heartbeat(struct db *db, struct op *op)
{
	struct heartbeat *h = (struct heartbeat *)op;
	g_autoptr(local_host_t) local = local_host_ref();
	g_autoptr(GString) workers = g_string_new(NULL);

	value_dump(workers, local->workers);
	h->lease = local->lease;
	h->sent_at = db->began_at;
	db_exec(db, "heartbeat",
	    ARGS(TEXT(local->node), TEXT(local->host), INT(h->last ? 0 : getpid()),
		TEXT(PACKAGE_VERSION), INT(h->lease), INT(db->now),
		TEXT(h->last ? "[]" : workers->str)));
	h->others = db_int(db, "nodes_alive", ARGS(TEXT(local->node), INT(db->now)), 0);
}

/* An answer that comes after the lease ran out starts a new one; it does not mend the old. */
static void
extend(const struct heartbeat *h)
{
	check_expiry();

	bool was_short = lease_left() < h->lease / 2;
	int64_t until = h->sent_at + h->lease - CLAMP(h->lease / 8, 250, 2 * SECOND);

	lease.until = MAX(lease.until, until);
	lease.others = h->others;
	arm(lease.expiry_timer, lease_left());
	if (was_short) {
		workers_ping();
		dispatch_rescan();
	}
}

static void
heartbeat_done(struct op *op)
{
	const struct heartbeat *h = (struct heartbeat *)op;

	lease.beating = false;
	lease.left = h->last;
	if (!op->error && lease.beat_timer)
		extend(h);
	if (lease.again)
		lease_renew();
	else
		arm(lease.beat_timer, op->error ? 100 : MIN(local_host()->lease / 8, SECOND));
}

void
lease_renew(void)
{
	static const struct op_type heartbeat_op = { THREAD_HEARTBEAT, run_heartbeat,
		.done = heartbeat_done };

	lease.again = lease.beating;
	if (lease.beating || lease.left || !lease.beat_timer)
		return;

	struct heartbeat *h = op_new(&heartbeat_op, sizeof *h, NULL);

	h->last = lease.leaving;
	lease.beating = true;
	op_post(&h->op);
}

static void
on_beat(evutil_socket_t fd, short what, void *arg)
{
	lease_renew();
}

void
lease_leave(void)
{
	lease.leaving = lease.beat_timer != NULL;
	lease_renew();
}

bool
lease_leaving(void)
{
	return lease.leaving && !lease.left && !store_error();
}

/* In a transaction of its own, since NOTIFY holds a lock of the whole server through the commit. */
static void
run_hint(struct db *db, struct op *op)
{
	db_exec(db, "notify", ARGS(TEXT(db_printf(db, "%u", ((struct hint *)op)->news))));
}

static void
hint_done(struct op *op)
{
	arm(lease.hint_timer, HINT_GAP);
}

void
lease_tell_others(unsigned news)
{
	static const struct op_type hint_op = { THREAD_HEARTBEAT, run_hint, .done = hint_done };

	lease.untold |= lease.others > 0 ? news & NEWS_SHARED : 0;
	if (!lease.untold || lease.hinting)
		return;

	struct hint *h = op_new(&hint_op, sizeof *h, NULL);

	h->news = lease.untold;
	lease.untold = 0;
	lease.hinting = true;
	op_post(&h->op);
}

static void
on_hint_gap(evutil_socket_t fd, short what, void *arg)
{
	lease.hinting = false;
	lease_tell_others(0);
}

void
lease_start(struct event_base *base)
{
	if (!store_is_shared())
		return;
	lease.beat_timer = evtimer_new(base, on_beat, NULL);
	lease.expiry_timer = evtimer_new(base, on_expiry, NULL);
	lease.hint_timer = evtimer_new(base, on_hint_gap, NULL);
	lease_renew();
}

void
lease_close(void)
{
	g_clear_pointer(&lease.beat_timer, event_free);
	g_clear_pointer(&lease.expiry_timer, event_free);
	g_clear_pointer(&lease.hint_timer, event_free);
}
