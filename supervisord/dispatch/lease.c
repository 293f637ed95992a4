#include "supervisord/dispatch/lease.h"

#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/timer.h"
#include "supervisord/base/log.h"
#include "supervisord/base/single_flight.h"
#include "supervisord/dispatch/attempts.h"
#include "supervisord/dispatch/claim_request.h"
#include "supervisord/dispatch/workers.h"
#include "supervisord/jobs/local_host.h"
#include "supervisord/jobs/roster.h"
#include "supervisord/store/cell.h"
#include "supervisord/store/op.h"
#include "supervisord/store/store.h"

struct heartbeat {
	struct op op;
	bool last;
	int64_t lease, sent_at, others, old_hosts;
};

static struct {
	struct event *heartbeat_timer, *expiry_timer;
	int64_t until; /* steady; 0 if there is no lease */
	unsigned epoch;
	struct single_flight heartbeat;
	bool leaving, left; /* the last heartbeat has been asked for, and has been sent */
	int64_t others;	    /* hosts that are alive */
	int64_t old_hosts;  /* those of them that run release 0.1 */

} lease;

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

bool
lease_has_other_hosts(void)
{
	return lease.others > 0;
}

bool
lease_has_old_hosts(void)
{
	return lease.old_hosts > 0;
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
		timer_set(lease.expiry_timer, lease_left());
}

static void
run_heartbeat(struct db *db, struct op *op)
{
	struct heartbeat *h = (struct heartbeat *)op;
	g_autoptr(local_host_t) local = local_host_ref();
	g_autofree char *workers = roster_encode_workers(local->workers);

	h->lease = local->lease;
	h->sent_at = db->began_at;
	db_exec(db, "heartbeat",
	    ARGS(TEXT(local->node), TEXT(local->host), INT(h->last ? 0 : getpid()),
		TEXT(PACKAGE_VERSION), INT(h->lease), INT(db->now),
		TEXT(h->last ? "[]" : workers)));

	g_autoptr(json_t) alive = db_row(db, "nodes_alive", ARGS(TEXT(local->node), INT(db->now)));

	h->others = get_int(alive, "hosts", 0);
	h->old_hosts = get_int(alive, "old_hosts", 0);
}

/* An answer that comes after the lease has run out starts a new lease, and saves no job. */
static void
extend_lease(const struct heartbeat *h)
{
	check_expiry();

	bool was_short = lease_left() < h->lease / 2;
	int64_t until = h->sent_at + h->lease - CLAMP(h->lease / 8, 250, 2 * SECOND);

	lease.until = MAX(lease.until, until);
	lease.others = h->others;
	lease.old_hosts = h->old_hosts;
	timer_set(lease.expiry_timer, lease_left());
	if (was_short) {
		workers_ping();
		claim_request_rescan();
	}
}

static void
heartbeat_done(struct op *op)
{
	const struct heartbeat *h = (struct heartbeat *)op;
	bool again = single_flight_end(&lease.heartbeat);

	lease.left = h->last;
	if (!op->error && lease.heartbeat_timer)
		extend_lease(h);
	if (again)
		lease_renew();
	else
		timer_set(
		    lease.heartbeat_timer, op->error ? 100 : MIN(local_host()->lease / 8, SECOND));
}

void
lease_renew(void)
{
	static const struct op_type heartbeat_op = { THREAD_HEARTBEAT, run_heartbeat,
		.done = heartbeat_done, .activity = "renewing this host's lease" };

	ASSERT_LOOP_THREAD();
	if (lease.left || !lease.heartbeat_timer || !single_flight_begin(&lease.heartbeat))
		return;

	struct heartbeat *h = op_new(&heartbeat_op, sizeof *h, NULL);

	h->last = lease.leaving;

	op_post(&h->op);
}

static void
on_heartbeat_timer(evutil_socket_t fd, short what, void *arg)
{
	lease_renew();
}

void
lease_leave(void)
{
	lease.leaving = lease.heartbeat_timer != NULL;
	lease_renew();
}

bool
lease_is_leaving(void)
{
	return lease.leaving && !lease.left && !store_error();
}

void
lease_start(struct event_base *base)
{
	if (!store_is_shared())
		return;
	lease.heartbeat_timer = evtimer_new(base, on_heartbeat_timer, NULL);
	lease.expiry_timer = evtimer_new(base, on_expiry, NULL);

	lease_renew();
}

void
lease_close(void)
{
	g_clear_pointer(&lease.heartbeat_timer, event_free);
	g_clear_pointer(&lease.expiry_timer, event_free);
}
