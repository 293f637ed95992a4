#include <inttypes.h>

#include "lib/base/error.h"
#include "lib/base/timer.h"
#include "supervisord/base/log.h"
#include "supervisord/dispatch/attempts.h"
#include "supervisord/dispatch/dispatch.h"
#include "supervisord/jobs/finish.h"
#include "supervisord/jobs/local_host.h"

#define STOP_PATIENCE (2 * SECOND) /* past the kill grace */
#define RESEND_TIME 500		   /* for a worker that is back to send the results that it holds */
#define KILL_TIME 200		   /* for a keeper to act on its deadline */

static GHashTable *attempts;
static size_t ended;
static GSList *sweeps; /* the ids in each that is under way */
static struct event *timer;
static int64_t timer_at;

static guint
hash_id(const void *p)
{
	return (guint)((const struct attempt_id *)p)->job;
}

static gboolean
same_id(const void *pa, const void *pb)
{
	const struct attempt_id *a = pa, *b = pb;

	return a->job == b->job && a->number == b->number;
}

static void
attempt_free(void *p)
{
	struct attempt *a = p;

	job_free(a->job);
	g_free(a->reason);
	g_free(a);
}

GList *
attempts_all(void)
{
	return attempts ? g_hash_table_get_keys(attempts) : NULL;
}

size_t
attempts_count(void)
{
	return g_hash_table_size(attempts);
}

size_t
attempts_alive(void)
{
	return attempts_count() - ended;
}

static void
review_at(int64_t at)
{
	if (!timer || at == 0 || (timer_at && timer_at <= at))
		return;

	timer_at = at;
	timer_set(timer, at - steady_now());
}

void
attempts_review(void)
{
	review_at(steady_now());
}

struct attempt *
attempt_find(int64_t job, int64_t number)
{
	return attempts ? g_hash_table_lookup(attempts, &(struct attempt_id){ job, number }) : NULL;
}

struct attempt *
attempt_new(int64_t job, int64_t number)
{
	struct attempt *a = g_new(struct attempt, 1);

	*a = (struct attempt){ { job, number }, .phase = ATTEMPT_ADRIFT, .began = steady_now() };
	g_hash_table_add(attempts, a);
	return a;
}

void
attempt_set_job(struct attempt *a, struct job *job, int64_t age)
{
	int64_t timeout = job_timeout(local_host(), job_spec(job));

	a->job = job;
	a->began -= age;
	a->allowed = 2 * timeout + local_host()->kill_grace;
	a->evict_at = timeout ? a->began + a->allowed : 0;
	review_at(a->evict_at);
}

static void
detach(struct attempt *a, int phase)
{
	if (a->worker)
		a->worker->busy--;
	a->worker = NULL;
	a->phase = phase;
}

static void
send_stop(struct peer *peer, struct attempt_id id, bool now)
{
	g_autoptr(json_t) order = json_pack(
	    "{sI sI sb}", "id", (json_int_t)id.job, "attempt", (json_int_t)id.number, "now", now);

	peer->notify(peer, "job.stop", order);
}

static void
tell_to_stop(struct attempt *a, bool now)
{
	int64_t by = steady_now() + (now ? 0 : local_host()->kill_grace) + STOP_PATIENCE;

	if (a->phase != ATTEMPT_HELD || (a->stop_by && (!now || a->stop_by <= by)))
		return;
	send_stop(a->worker->peer, a->id, now);
	a->stop_by = by;
	review_at(by);
}

void
attempt_attach(struct attempt *a, struct worker *w)
{
	detach(a, ATTEMPT_HELD);
	a->worker = w;
	a->process = w->process;
	a->stop_by = 0;
	w->busy++;
	if (a->stopping)
		tell_to_stop(a, a->verdict == OUTCOME_STALLED || a->verdict == OUTCOME_EVICTED);
}

static void
judge(struct attempt *a, enum outcome verdict, const char *reason)
{
	if (a->verdict != NO_OUTCOME || verdict == NO_OUTCOME || a->phase == ATTEMPT_ENDED)
		return;
	a->verdict = verdict;
	a->reason = g_strdup(reason);
}

void
attempt_stop(struct attempt *a, bool now, enum outcome verdict, const char *reason)
{
	judge(a, verdict, reason);
	a->stopping = true;
	tell_to_stop(a, now);
}

void
attempts_stop(bool now, enum outcome verdict, const char *reason)
{
	g_autoptr(GList) all = attempts_all();

	for (GList *l = all; l; l = l->next)
		attempt_stop(l->data, now, verdict, reason);
}

static void
finish_unknown(void *req)
{
	struct result result = result_from_report(((struct request *)req)->args);

	finish(&result, req, NULL, NULL);
}

static void
on_stored(void *arg)
{
	struct attempt *a = arg;

	ended--;
	g_slist_free_full(a->repeats, finish_unknown);
	g_hash_table_remove(attempts, a);
}

/* An eviction is a mistake if the attempt had ended in time, and only the news of it was late. */
static bool
verdict_stands(const struct attempt *a, const struct result *result)
{
	if (a->verdict == OUTCOME_EVICTED && result->duration >= a->allowed)
		return true;
	/* The worker only knows that it was told to stop. */
	return a->verdict != NO_OUTCOME && result->end.outcome == OUTCOME_INTERRUPTED;
}

static void
end(struct attempt *a, struct result *result, struct request *req)
{
	detach(a, ATTEMPT_ENDED);
	ended++;
	result->id = a->id;
	result->job = a->job;
	if (result->duration < 0)
		result->duration = steady_now() - a->began;
	if (verdict_stands(a, result)) {
		result->end.outcome = a->verdict;
		result->end.error = a->reason;
	}
	finish(result, req, on_stored, a);
	dispatch_wake();
}

static void
end_unreported(struct attempt *a, bool started)
{
	struct result result = { .end = { a->verdict, started, .error = a->reason },
		.duration = -1 };

	end(a, &result, NULL);
}

void
attempt_give_back(struct attempt *a, enum outcome outcome, const char *reason)
{
	judge(a, outcome, reason);
	end_unreported(a, false);
}

void
worker_job_done(struct request *req)
{
	if (!worker_check(req))
		return;

	struct result result = result_from_report(req->args);
	struct attempt *a = attempt_find(result.id.job, result.id.number);

	/* A worker that is busy with results is alive, even if its heartbeat waits behind them. */
	pool_note_heartbeat(req->peer->worker->process);
	if (!a)
		finish_unknown(req);
	else if (a->phase == ATTEMPT_ENDED)
		a->repeats = g_slist_prepend(a->repeats, req);
	else
		end(a, &result, req);
}

static struct attempt_id
id_at(const json_t *running, size_t i)
{
	const json_t *entry = json_array_get(running, i);

	return (struct attempt_id){ get_int(entry, "id", 0), get_int(entry, "attempt", 0) };
}

/* Letting it back would renew the lease by which the attempt is to end. */
bool
attempts_may_return(const json_t *running, GError **err)
{
	for (size_t i = 0; i < json_array_size(running); i++) {
		struct attempt_id id = id_at(running, i);
		const struct attempt *a = attempt_find(id.job, id.number);

		if (a && a->defied)
			return fail(err, ERR_WRONG_STATE,
			    "this worker was told to end job %" PRId64
			    "; end it, and say hello again",
			    id.job);
	}
	return true;
}

bool
attempts_adopt(struct worker *w, const json_t *running)
{
	bool unknown = false;

	for (size_t i = 0; i < json_array_size(running); i++) {
		struct attempt_id id = id_at(running, i);
		struct attempt *a = attempt_find(id.job, id.number);

		unknown |= !a;
		if (a && a->phase > ATTEMPT_ADRIFT) {
			send_stop(w->peer, id, true);
			continue;
		}
		a = a ? a : attempt_new(id.job, id.number);
		a->excused_until = steady_now() + RESEND_TIME;
		attempt_attach(a, w);
	}

	g_autoptr(GList) all = attempts_all();

	for (GList *l = all; l; l = l->next) {
		struct attempt *a = l->data;

		if (a->phase != ATTEMPT_ADRIFT || a->process != w->process || a->defied)
			continue;
		judge(a, OUTCOME_STALLED, "its worker came back without it");
		a->phase = ATTEMPT_LOST;
	}
	attempts_review();
	return unknown;
}

void
attempts_lose_worker(struct worker *w)
{
	g_autoptr(GList) all = attempts_all();

	for (GList *l = all; l; l = l->next) {
		struct attempt *a = l->data;

		if (a->worker != w)
			continue;
		detach(a, ATTEMPT_ADRIFT);
		a->lost_at = MAX(a->lost_at, w->leased_until + KILL_TIME);
		review_at(a->lost_at);
	}
}

void
attempts_lose_process(struct process *p)
{
	g_autoptr(GList) all = attempts_all();
	g_autofree char *reason = g_strdup_printf("its worker (pid %d) died", pool_pid(p));

	for (GList *l = all; l; l = l->next) {
		struct attempt *a = l->data;

		if (a->process != p)
			continue;
		a->process = NULL;
		if (a->phase != ATTEMPT_ADRIFT)
			continue;
		judge(a, OUTCOME_STALLED, reason);
		a->phase = ATTEMPT_LOST;
	}
	attempts_review();
}

static void
evict(struct attempt *a)
{
	g_autofree char *reason =
	    g_strdup_printf("evicted: still running after %s, over twice its --timeout, "
			    "so its worker does not enforce that",
		duration_text(steady_now() - a->began).s);

	log_warn("job %" PRId64 " is %s", a->id.job, reason);
	audit(AUDIT_SUPERVISOR, "health_warn", NULL,
	    A_FIELDS(A_STR("reason", "evicted"), A_INT("job_id", a->id.job)));
	a->evict_at = 0;
	attempt_stop(a, true, OUTCOME_EVICTED, reason);
}

static void
on_defiance(struct attempt *defied, GList *all)
{
	struct worker *w = defied->worker;
	g_autofree char *why = g_strdup_printf("it would not end job %" PRId64, defied->id.job);
	g_autofree char *reason = g_strconcat("its worker was dismissed, since ", why, NULL);

	defied->defied = true;
	for (GList *l = all; l; l = l->next) {
		struct attempt *a = l->data;

		if (a->worker != w)
			continue;
		a->stop_by = 0;
		judge(a, OUTCOME_INTERRUPTED, reason);
	}
	w->draining = true;
	if (pool_kill(w->process, why))
		return;
	log_warn("disconnecting worker %d: %s", pool_pid(w->process), why);
	w->peer->hang_up(w->peer);
}

static bool
is_due(int64_t at, int64_t now)
{
	if (at > now)
		review_at(at);
	return at != 0 && at <= now;
}

static void
review(struct attempt *a, GList *all, int64_t now)
{
	/* One that is adrift may be long dead; if its worker comes back, that says. */
	if (a->phase == ATTEMPT_HELD && is_due(a->evict_at, now) &&
	    (!a->excused_until || is_due(a->excused_until, now)))
		evict(a);
	if (a->phase == ATTEMPT_HELD && is_due(a->stop_by, now))
		on_defiance(a, all);
	if (a->phase != ATTEMPT_ADRIFT)
		return;
	if (!a->process && pool_missing() == 0)
		judge(a, OUTCOME_STALLED, "it was running when its supervisor and its worker died");
	else if (is_due(a->lost_at, now))
		judge(a, OUTCOME_STALLED, "its worker was not heard from for a whole lease");
	else
		return;
	a->phase = ATTEMPT_LOST;
}

static void
on_swept(void *arg)
{
	GArray *ids = arg;

	sweeps = g_slist_remove(sweeps, ids);
	for (guint i = 0; i < ids->len; i++) {
		struct attempt_id id = g_array_index(ids, struct attempt_id, i);
		struct attempt *a = attempt_find(id.job, id.number);

		if (a && a->phase == ATTEMPT_SWEEPING)
			end_unreported(a, true);
	}
	g_array_unref(ids);
}

static void
on_timer(evutil_socket_t fd, short what, void *arg)
{
	g_autoptr(GList) all = attempts_all();
	g_autoptr(GArray) lost = g_array_new(false, false, sizeof(struct attempt_id));
	int64_t now = steady_now();

	timer_at = 0;
	for (GList *l = all; l; l = l->next) {
		struct attempt *a = l->data;

		review(a, all, now);
		if (a->phase != ATTEMPT_LOST)
			continue;
		a->phase = ATTEMPT_SWEEPING;
		g_array_append_val(lost, a->id);
	}
	if (lost->len == 0)
		return;
	sweeps = g_slist_prepend(sweeps, g_array_ref(lost));
	leftovers_sweep(&g_array_index(lost, struct attempt_id, 0), lost->len, on_swept, lost);
}

void
attempts_start(struct event_base *base)
{
	attempts = g_hash_table_new_full(hash_id, same_id, attempt_free, NULL);
	timer = evtimer_new(base, on_timer, NULL);
}

void
attempts_close(void)
{
	g_clear_pointer(&timer, event_free);
	g_clear_pointer(&attempts, g_hash_table_unref);
	g_clear_slist(&sweeps, (GDestroyNotify)g_array_unref);
}
