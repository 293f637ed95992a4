#include "supervisord/dispatch/worker_session.h"

#include <string.h>

#include "lib/base/clock.h"
#include "supervisord/dispatch/attempts.h"
#include "supervisord/dispatch/claim_request.h"
#include "supervisord/dispatch/lease.h"
#include "supervisord/dispatch/publish.h"
#include "supervisord/dispatch/recovery.h"
#include "supervisord/dispatch/remote_lease.h"
#include "supervisord/dispatch/slots.h"
#include "supervisord/jobs/local_host.h"
#include "supervisord/pool/process.h"

/* While this host has no lease, workers ask this often, to learn soon that it has one again. */
#define NO_LEASE_HEARTBEAT 500

static bool closed;

static void
publish(void)
{
	if (!closed)
		workers_publish();
}

static void
end_session(struct worker *w)
{
	w->peer->on_gone = NULL;
	attempts_lose_worker(w);
	workers_remove(w);
	publish();
}

static void
on_peer_gone(struct peer *peer)
{
	struct process *process = peer->worker->process;

	end_session(peer->worker);
	pool_detach(process);
}

struct worker_lease
worker_renew_lease(struct worker *w)
{
	int64_t left = lease_left(), interval = local_host()->lease / 6;
	bool took_jobs = worker_takes_jobs(w);

	if (local_host()->heartbeat_timeout > 0)
		interval = MIN(interval, local_host()->heartbeat_timeout / 3);
	w->leased_until = MAX(w->leased_until, steady_now() + left);
	/* It may still have a longer lease from an earlier connection. */
	if (w->peer->address) {
		remote_lease_grant(left);
		w->leased_until = remote_lease_end();
	}
	if (!took_jobs && worker_takes_jobs(w))
		claim_request();
	return (
	    struct worker_lease){ left, left > 0 ? interval : MIN(interval, NO_LEASE_HEARTBEAT) };
}

struct worker *
worker_session_open(struct peer *peer, struct process *launched, struct worker_info *hello)
{
	struct worker *w = workers_add(peer, pool_attach(peer->pid, launched), hello);

	peer->on_gone = on_peer_gone;
	worker_describe(w);
	return w;
}

void
worker_session_resume(struct worker *w, const GArray *running)
{
	if (attempts_adopt(w, running))
		recovery_run();
	publish();
}

void
worker_session_note_unkillable(struct worker *w, const json_t *list)
{
	struct unkillable now[UNKILLABLE_MAX];

	for (size_t i = 0; i < json_array_size(list); i++) {
		const json_t *item = json_array_get(list, i);
		struct attempt *a =
		    attempt_find(get_int(item, "id", 0), get_int(item, "attempt", 0));

		if (a && a->worker == w)
			a->unkillable = true;
	}
	unkillable_from_json(now, list);
	if (memcmp(now, w->hello->unkillable, sizeof now) == 0)
		return;
	memcpy(w->hello->unkillable, now, sizeof now);
	worker_describe(w);
	publish();
}

void
worker_session_drain(struct worker *w)
{
	w->draining = true;
	publish();
}

void
worker_sessions_reconfigure(void)
{
	for (const GList *l = workers_all(); l; l = l->next)
		worker_describe(l->data);
	publish();
	workers_ping();
}

static void
on_drain_wanted(struct process *p)
{
	for (const GList *l = workers_all(); l; l = l->next) {
		struct worker *w = l->data;

		if (w->process != p)
			continue;
		w->draining = true;
		w->peer->notify(w->peer, "worker.drain", NULL);
	}
	publish();
}

static void
disconnect_process(struct process *p)
{
	for (const GList *l = workers_all(); l; l = l->next) {
		struct worker *w = l->data;

		if (w->process == p)
			w->peer->hang_up(w->peer);
	}
}

static void
on_process_gone(struct process *p)
{
	disconnect_process(p);
	for (const GList *l = workers_all(), *next; l; l = next) {
		next = l->next;
		if (((struct worker *)l->data)->process == p)
			end_session(l->data);
	}
	attempts_lose_process(p);
}

static void
on_pools_changed(void)
{
	publish();
	attempts_check_soon();
}

static int
count_running_jobs(const struct process *p)
{
	int n = 0;

	for (const GList *l = workers_all(); l; l = l->next)
		if (((struct worker *)l->data)->process == p)
			n += worker_running_jobs(l->data);
	return n;
}

void
worker_sessions_start(void)
{
	static const struct pool_hooks hooks = { on_drain_wanted, disconnect_process,
		on_process_gone, on_pools_changed, count_running_jobs };

	pool_set_hooks(&hooks);
	publish();
}

void
worker_sessions_close(void)
{
	closed = true;
	while (workers_all())
		end_session(workers_all()->data);
}
