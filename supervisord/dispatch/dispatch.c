#include "supervisord/dispatch/dispatch.h"

#include <inttypes.h>

#include "lib/base/clock.h"
#include "lib/base/timer.h"
#include "supervisord/base/log.h"
#include "supervisord/dispatch/attempts.h"
#include "supervisord/dispatch/claim_request.h"
#include "supervisord/dispatch/job_message.h"
#include "supervisord/dispatch/lease.h"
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
	struct attempt *a = attempt_find(job->id, job->attempt);
	g_autofree char *obstacle = job_message_obstacle(job, worker);

	/* A promoted replica has reused the attempt's number.  Ending the old one ends both. */
	if (a) {
		attempt_stop(a, true, OUTCOME_STALLED, "the store no longer had it running");
		job_free(job);
		return;
	}
	a = attempt_new(job->id, job->attempt);
	attempt_set_job(a, job, 0);
	if (json_object_size(job_spec(job)) == 0) {
		attempt_give_back(a, OUTCOME_UNRECOVERABLE,
		    "its stored options are not JSON in UTF-8; submit it anew");
	} else if (!leased || !worker->peer || worker->draining ||
	    !worker_serves(worker->info, &job->lane)) {
		attempt_give_back(a, OUTCOME_INTERRUPTED, "its worker left before it could start");
	} else if (obstacle) {
		attempt_give_back(a, OUTCOME_UNRECOVERABLE, obstacle);
	} else {
		g_autoptr(json_t) message = job_message_new(job, worker);

		a->slot = offer->kind;
		log_debug("job %" PRId64 " (%s): attempt %" PRId64 " goes to worker %d", job->id,
		    job->name, (int64_t)job->attempt, worker->peer->pid);
		attempt_attach(a, worker);
		worker->peer->notify(worker->peer, "job.run", message);
	}
	job_drop_payload(job);
}

static void
claim_done(struct op *op)
{
	struct posted_claim *p = (struct posted_claim *)op;
	bool leased = p->epoch == lease_epoch() && lease_left() > 0, filled = false;

	dispatch.in_flight--;
	for (guint i = 0; i < p->claim.offers->len; i++) {
		struct offer *offer = &g_array_index(p->claim.offers, struct offer, i);
		struct worker *worker = offer->owner;

		worker->offered[offer->kind] -= offer->slots;
		if ((int)offer->jobs->len == offer->slots && !op->error) {
			filled = true;
			if (offer->kind == SLOT_USUAL)
				worker->filled_at = steady_now();
		}
		for (guint k = 0; k < offer->jobs->len && !op->error; k++)
			send_to_worker(g_steal_pointer(&offer->jobs->pdata[k]), offer, leased);
	}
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

static void
add_offers(struct posted_claim *p, enum slot_kind kind)
{
	for (const GList *l = workers_all(); l; l = l->next) {
		struct worker *w = l->data;
		int slots = MIN(worker_free_slots(w, kind), OFFER_MAX);

		if (slots <= 0)
			continue;
		if (w->peer->unsent(w->peer) > UNREAD_MAX) {
			p->has_all_slots = false;
			deadline_no_later_than(&dispatch.retry, steady_now() + UNREAD_RETRY);
			continue;
		}
		g_array_append_vals(p->claim.offers,
		    &(struct offer){ worker_ref(w), worker_info_ref(w->info), slots,
			g_ptr_array_new_with_free_func((GDestroyNotify)job_free), kind,
			p->claim.offers },
		    1);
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

		((struct worker *)offer->owner)->offered[offer->kind] += offer->slots;
	}
	p->claim.rescan = claim_requests.rescan;
	p->requests = claim_requests.count;
	p->epoch = lease_epoch();
	claim_requests.pending = claim_requests.rescan = false;
	dispatch.in_flight++;
	op_post(&p->claim.op);
}

void
dispatch_flush(void)
{
	ASSERT_LOOP_THREAD();
	if (claim_requests.pending && workers_all() && !dispatch.stopped && recovery_has_run() &&
	    lease_left() > 0)
		post_claim();
}

void
dispatch_stop(void)
{
	dispatch.stopped = true;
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
}

void
dispatch_close(void)
{
	dispatch.stopped = true;
	deadline_clear(&dispatch.retry);
}
