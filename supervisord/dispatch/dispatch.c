#include "supervisord/dispatch/dispatch.h"

#include "lib/base/clock.h"
#include "lib/base/timer.h"
#include "supervisord/dispatch/attempts.h"
#include "supervisord/dispatch/claim_request.h"
#include "supervisord/dispatch/job_message.h"
#include "supervisord/dispatch/lease.h"
#include "supervisord/dispatch/look_ahead.h"
#include "supervisord/dispatch/recovery.h"
#include "supervisord/dispatch/slots.h"
#include "supervisord/dispatch/unserved.h"
#include "supervisord/dispatch/workers.h"
#include "supervisord/jobs/claim.h"
#include "supervisord/jobs/worker_info.h"
#include "supervisord/store/op.h"
#include "supervisord/store/store.h"

#define OFFER_MAX 1000 /* slots of one worker in one claim */
#define FAULT_RETRY 250
#define EXTRA_CLAIM_GAP 100

/* A worker that has this much of its jobs still to read is given no more until it has. */
#define UNREAD_MAX (8 << 20)
#define UNREAD_RETRY 10

struct posted_claim {
	struct claim claim;
	uint64_t requests;  /* claim_requests.count when it was posted */
	unsigned epoch;	    /* of the lease */
	bool has_all_slots; /* no other claim was in flight with some of the free ones */
};

static struct {
	struct deadline retry;
	int in_flight;
	int64_t extra_claim_at; /* steady */
	bool stopped;
	bool held_by_limit; /* the last claim was, so the end of any job may let another start */

	/* The transaction that is being delivered ended with a claim for every free slot. */
	bool news_is_handled;
} dispatch;

void
dispatch_news(unsigned news, bool ours)
{
	/* A claim in flight may turn out to have been limited by a job that has just ended. */
	bool may_be_held = dispatch.held_by_limit || dispatch.in_flight > 0;
	bool matters = (news & NEWS_WORK) || ((news & NEWS_ENDED) && may_be_held);

	if (news & NEWS_RECALL)
		look_ahead_recall();
	if (matters && !ours)
		claim_request_rescan();
	else if (matters && !dispatch.news_is_handled)
		claim_request();
	dispatch.news_is_handled = false;
}

/* The worker may have left, or the lease run out, while the claim was in flight. */
static void
send_to_worker(struct job *job, const struct offer *offer, bool leased)
{
	struct worker *worker = offer->owner;
	struct attempt *a = attempt_of_claim(job);

	if (!a)
		return;
	if (!leased || !worker->peer || worker->draining ||
	    !worker_serves(worker->info, &job->lane))
		attempt_give_back(a, OUTCOME_INTERRUPTED, "its worker left before it could start");
	else
		job_message_send(a, worker, offer->kind);
	job_drop_payload(job);
}

/* Returns whether the claim had a job for every slot of the offer. */
static bool
offer_done(struct posted_claim *p, struct offer *offer, bool leased)
{
	struct worker *worker = offer->owner;
	bool failed = p->claim.op.error, filled = !failed && (int)offer->jobs->len == offer->slots;

	if (offer->kind == SLOT_USUAL)
		worker->ahead.has_backlog = filled;
	if (offer->is_ahead) {
		look_ahead_accept(&p->claim, offer, leased && !dispatch.stopped);
		return filled;
	}
	worker->offered[offer->kind] -= offer->slots;
	if (filled && offer->kind == SLOT_USUAL)
		worker->filled_at = steady_now();
	for (guint i = 0; i < offer->jobs->len && !failed; i++)
		send_to_worker(g_steal_pointer(&offer->jobs->pdata[i]), offer, leased);
	return filled;
}

static void
claim_done(struct op *op)
{
	struct posted_claim *p = (struct posted_claim *)op;
	bool leased = p->epoch == lease_epoch() && lease_left() > 0, filled = false;

	dispatch.in_flight--;
	for (guint i = 0; i < p->claim.offers->len; i++)
		filled |= offer_done(p, &g_array_index(p->claim.offers, struct offer, i), leased);
	if (filled)
		pace_note_claim(steady_now() - op->posted_at);
	/* The next usual claim is then soon due, and it fills the extra slots too. */
	if (look_ahead_is_under_way())
		dispatch.extra_claim_at = steady_now() + EXTRA_CLAIM_GAP;
	dispatch.held_by_limit = p->claim.held_by_limit;
	dispatch.news_is_handled = p->has_all_slots && !op->error;
	if (op->error) {
		claim_requests.rescan = true;
		deadline_no_later_than(&dispatch.retry, steady_now() + FAULT_RETRY);
	} else if (p->claim.retry_at) {
		deadline_no_later_than(&dispatch.retry, p->claim.retry_at);
	}
	if (p->claim.has_unserved)
		unserved_wake();
	if (!op->error && (filled || p->requests != claim_requests.count))
		claim_requests.pending = true;
	store_flush_soon();
}

static void
clear_offer(void *p)
{
	struct offer *offer = p;

	worker_unref(offer->owner);
	worker_info_unref(offer->info);
	g_ptr_array_unref(offer->jobs);
}

static void
claim_clear(struct op *op)
{
	g_array_unref(((struct claim *)op)->offers);
}

static struct offer *
add_offer(struct posted_claim *p, struct worker *w, enum slot_kind kind, int slots)
{
	GArray *offers = p->claim.offers;

	g_array_append_vals(offers,
	    &(struct offer){ worker_ref(w), worker_info_ref(w->info), slots,
		g_ptr_array_new_with_free_func((GDestroyNotify)job_free), kind, offers },
	    1);
	return &g_array_index(offers, struct offer, offers->len - 1);
}

static void
add_offers(struct posted_claim *p, enum slot_kind kind)
{
	for (const GList *l = workers_all(); l; l = l->next) {
		struct worker *w = l->data;
		int slots = MIN(worker_free_slots(w, kind), OFFER_MAX);
		int ahead = kind == SLOT_USUAL ? look_ahead_room(w, claim_requests.rescan) : 0;

		if ((slots <= 0 && ahead == 0) || (kind == SLOT_USUAL && w->ahead.is_claiming))
			continue;
		if (w->peer->unsent(w->peer) > UNREAD_MAX) {
			p->has_all_slots = false;
			deadline_no_later_than(&dispatch.retry, steady_now() + UNREAD_RETRY);
			continue;
		}
		if (slots > 0)
			add_offer(p, w, kind, slots);
		if (ahead > 0 && slots < OFFER_MAX)
			look_ahead_offer(add_offer(p, w, kind, ahead));
	}
}

/* Extra slots are nearly always free, and a host that is full should not claim at every submit. */
static bool
may_claim_for_extra_slots_alone(void)
{
	if (dispatch.in_flight > 0)
		return false;
	if (steady_now() < dispatch.extra_claim_at) {
		deadline_no_later_than(&dispatch.retry, dispatch.extra_claim_at);
		return false;
	}
	dispatch.extra_claim_at = steady_now() + EXTRA_CLAIM_GAP;
	return true;
}

static void
post_claim(void)
{
	static const struct op_type claim_op = { THREAD_WRITER, .run_many = claims_run,
		.done = claim_done, .clear = claim_clear, .activity = "starting jobs",
		.rank = RANK_CLAIM };
	struct posted_claim *p = op_new(&claim_op, sizeof *p, NULL);

	p->claim.offers = g_array_new(false, false, sizeof(struct offer));
	g_array_set_clear_func(p->claim.offers, clear_offer);
	p->has_all_slots = dispatch.in_flight == 0;
	add_offers(p, SLOT_USUAL);
	if (p->claim.offers->len > 0 || may_claim_for_extra_slots_alone()) {
		add_offers(p, SLOT_ON_FAILURE);
		add_offers(p, SLOT_UNCOUNTED);
	}
	if (p->claim.offers->len == 0) {
		op_finish(&p->claim.op);
		return;
	}
	for (guint i = 0; i < p->claim.offers->len; i++) {
		const struct offer *offer = &g_array_index(p->claim.offers, struct offer, i);

		if (!offer->is_ahead)
			((struct worker *)offer->owner)->offered[offer->kind] += offer->slots;
	}
	p->claim.rescan = claim_requests.rescan;
	p->requests = claim_requests.count;
	p->epoch = lease_epoch();
	claim_requests.pending = claim_requests.rescan = false;
	dispatch.in_flight++;
	op_post(&p->claim.op);
}

bool
dispatch_flush(void)
{
	ASSERT_LOOP_THREAD();
	look_ahead_fill_slots();
	if (claim_requests.pending && workers_all() && !dispatch.stopped && recovery_has_run() &&
	    lease_left() > 0)
		post_claim();
	return look_ahead_is_under_way();
}

void
dispatch_stop(void)
{
	dispatch.stopped = true;
	look_ahead_recall();
}

bool
dispatch_is_claiming(void)
{
	return dispatch.in_flight > 0;
}

void
dispatch_start(struct event_base *base)
{
	deadline_init(&dispatch.retry, base, claim_request);
	look_ahead_start(base);
}

void
dispatch_close(void)
{
	dispatch.stopped = true;
	deadline_clear(&dispatch.retry);
	look_ahead_close();
}
