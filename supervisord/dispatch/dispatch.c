#include <inttypes.h>

#include "lib/base/timer.h"
#include "supervisord/dispatch/attempts.h"
#include "supervisord/dispatch/dispatch.h"
#include "supervisord/dispatch/lease.h"
#include "supervisord/dispatch/recover.h"
#include "supervisord/dispatch/unserved.h"
#include "supervisord/jobs/claim.h"
#include "supervisord/jobs/local_host.h"
#include "supervisord/jobs/roster.h"

#define OFFER_MAX 1000 /* slots of one worker in one claim */
#define FAULT_RETRY 250

struct posted_claim {
	struct claim claim;
	uint64_t wakes; /* when it was posted */
	unsigned epoch;
	bool whole; /* it had every free slot */
};

static struct {
	struct event *timer;
	int64_t timer_at;
	uint64_t wakes;
	int claims; /* on their way */
	bool wanted, doubt, stopped;
	bool held;    /* by a limit, at the last claim */
	bool covered; /* the transaction being delivered ended in a claim for every free slot */
} dispatch;

void
dispatch_wake(void)
{
	dispatch.wakes++;
	dispatch.wanted = true;
	store_flush_soon();
}

void
dispatch_rescan(void)
{
	dispatch.doubt = true;
	dispatch_wake();
}

void
dispatch_news(unsigned news, bool ours)
{
	/* A claim on its way may prove to have been held by a job that has just ended. */
	bool may_be_held = dispatch.held || dispatch.claims > 0;
	bool matters = (news & NEWS_WORK) || ((news & NEWS_ENDED) && may_be_held);

	if (matters && !ours)
		dispatch_rescan();
	else if (matters && !dispatch.covered)
		dispatch_wake();
	dispatch.covered = false;
}

static void
on_timer(evutil_socket_t fd, short what, void *arg)
{
	dispatch.timer_at = 0;
	dispatch_wake();
}

static void
retry_at(int64_t at)
{
	if (!dispatch.timer || (dispatch.timer_at && dispatch.timer_at <= at))
		return;
	dispatch.timer_at = at;
	timer_set(dispatch.timer, at - steady_now());
}

static void
copy_keys(json_t *to, const json_t *from, const char *const *keys)
{
	for (; *keys; keys++)
		if (json_object_get(from, *keys))
			json_object_set_nocheck(to, *keys, json_object_get(from, *keys));
}

/* The file's task becomes a shell command, in the file's surroundings unless the job has its own.
 */
static void
resolve_task(json_t *order, const json_t *task)
{
	static const char *const surroundings[] = { "cwd", "env", "env_file", NULL };
	g_autoptr(json_t) own = json_object();
	json_t *env = json_object_get(task, "env");

	copy_keys(own, order, surroundings);
	copy_keys(order, task, surroundings);
	copy_keys(order, own, surroundings);
	json_object_set(order, "shell", json_object_get(task, "command"));
	if (env && json_object_get(own, "env")) {
		env = json_copy(env);
		json_object_update(env, json_object_get(own, "env"));
		json_object_set_new(order, "env", env);
	}
}

static json_t *
order_for(struct job *job, const struct worker *worker)
{
	static const char *const keys[] = { "name", "params", "argv", "shell", "url", "method",
		"headers", "body", "stdin", "cwd", "env", "env_file", "max_memory",
		"max_cpu_time_ms", "nice", "at_most_once", NULL };
	const json_t *spec = job_spec(job);
	const char *task = lane_task(&job->lane);
	json_t *order = json_object();

	copy_keys(order, spec, keys);
	set_int(order, "id", job->id);
	set_int(order, "attempt", job->attempt);
	set_str(order, "queue", job->lane.queue);
	set_int(order, "timeout_ms", job_timeout(local_host(), spec));
	set_int(order, "kill_grace_ms", local_host()->kill_grace);
	if (g_str_has_prefix(job->lane.need, "shell"))
		set_bool(order, "guarded", true);
	if (task)
		set_str(order, "task", task);
	else if (get_str(spec, "url"))
		json_object_set_new(
		    order, "http_key", value_printf("%s-%" PRId64, recover_store_id(), job->id));
	else if (!get_str(spec, "cwd") && get_str(spec, "lock_path"))
		set_str(order, "cwd", get_str(spec, "lock_path"));
	if (task && json_object_get(local_host()->tasks, task) &&
	    worker_wants_command(worker, task))
		resolve_task(order, json_object_get(local_host()->tasks, task));
	return order;
}

/* Much can have changed while the claim was on its way. */
static void
hand_out(struct job *job, struct worker *worker, bool leased)
{
	struct attempt *a = attempt_find(job->id, job->attempt);

	/* A promoted replica gave the number out again.  The first one's end stands for both. */
	if (a) {
		attempt_stop(a, true, OUTCOME_STALLED, "the store no longer had it running");
		job_free(job);
		return;
	}
	a = attempt_new(job->id, job->attempt);
	attempt_set_job(a, job, 0);
	if (json_object_size(job_spec(job)) == 0) {
		attempt_give_back(
		    a, OUTCOME_UNRECOVERABLE, "its stored options are not JSON; submit it anew");
	} else if (!leased || !worker->peer || worker->draining ||
	    !worker_serves(worker->abilities, &job->lane)) {
		attempt_give_back(a, OUTCOME_INTERRUPTED, "its worker left before it could start");
	} else {
		g_autoptr(json_t) order = order_for(job, worker);

		attempt_attach(a, worker);
		worker->peer->notify(worker->peer, "job.run", order);
	}
}

static void
claim_done(struct op *op)
{
	struct posted_claim *p = (struct posted_claim *)op;
	bool leased = p->epoch == lease_epoch() && lease_left() > 0, filled = false;

	dispatch.claims--;
	for (guint i = 0; i < p->claim.offers->len; i++) {
		struct offer *offer = &g_array_index(p->claim.offers, struct offer, i);

		offer->worker->offered -= offer->slots;
		filled |= (int)offer->jobs->len == offer->slots;
		for (guint k = 0; k < offer->jobs->len && !op->error; k++)
			hand_out(g_steal_pointer(&offer->jobs->pdata[k]), offer->worker, leased);
	}
	dispatch.held = p->claim.held;
	dispatch.covered = p->whole && !op->error;
	if (op->error) {
		dispatch.doubt = true;
		retry_at(steady_now() + FAULT_RETRY);
	} else if (p->claim.retry_at) {
		retry_at(p->claim.retry_at);
	}
	if (p->claim.unserved)
		unserved_wake();
	if (!op->error && (filled || p->wakes != dispatch.wakes))
		dispatch.wanted = true;
	store_flush_soon();
}

static void
clear_offer(void *p)
{
	struct offer *offer = p;

	worker_unref(offer->worker);
	json_decref(offer->abilities);
	g_ptr_array_unref(offer->jobs);
}

static void
claim_clear(struct op *op)
{
	g_array_unref(((struct claim *)op)->offers);
}

static void
post_claim(void)
{
	static const struct op_type claim_op = { THREAD_WRITER, .run_many = claims_run,
		.done = claim_done, .clear = claim_clear, .rank = RANK_CLAIM };
	struct posted_claim *p = op_new(&claim_op, sizeof *p, NULL);

	p->claim.offers = g_array_new(false, false, sizeof(struct offer));
	g_array_set_clear_func(p->claim.offers, clear_offer);
	p->whole = dispatch.claims == 0;
	for (const GList *l = workers_all(); l; l = l->next) {
		struct worker *w = l->data;
		int slots = MIN(worker_room(w), OFFER_MAX);

		if (slots <= 0)
			continue;
		w->offered += slots;
		g_array_append_vals(p->claim.offers,
		    &(struct offer){ worker_ref(w), json_incref(w->abilities), slots,
			g_ptr_array_new_with_free_func((GDestroyNotify)job_free) },
		    1);
	}
	if (p->claim.offers->len == 0) {
		op_finish(&p->claim.op);
		return;
	}
	p->claim.doubt = dispatch.doubt;
	p->wakes = dispatch.wakes;
	p->epoch = lease_epoch();
	dispatch.wanted = dispatch.doubt = false;
	dispatch.claims++;
	op_post(&p->claim.op);
}

void
dispatch_flush(void)
{
	if (dispatch.wanted && workers_all() && !dispatch.stopped && recovered() &&
	    lease_left() > 0)
		post_claim();
}

void
dispatch_stop(void)
{
	dispatch.stopped = true;
}

bool
dispatch_claiming(void)
{
	return dispatch.claims > 0;
}

void
dispatch_start(struct event_base *base)
{
	dispatch.timer = evtimer_new(base, on_timer, NULL);
}

void
dispatch_close(void)
{
	dispatch.stopped = true;
	g_clear_pointer(&dispatch.timer, event_free);
}
