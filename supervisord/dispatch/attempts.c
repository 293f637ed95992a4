#include "supervisord/dispatch/attempts.h"

#include <inttypes.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/timer.h"
#include "supervisord/base/progress.h"
#include "supervisord/dispatch/claim_request.h"
#include "supervisord/dispatch/results.h"
#include "supervisord/jobs/finish.h"
#include "supervisord/jobs/run_as.h"
#include "supervisord/jobs/token_bounds.h"
#include "supervisord/pool/process.h"

#define STOP_TIMEOUT (2 * SECOND) /* past the kill grace */
#define RESEND_TIME 500		  /* for a worker that is back to send the results that it holds */

static GHashTable *attempts;
static size_t ended_count, ready_count;
static struct deadline next_check;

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
	job_progress_free(a->progress);
	g_free(a->reason);
	g_free(a->run_as);
	g_free(a->holder);
	g_free(a);
}

GList *
attempts_all(void)
{
	ASSERT_LOOP_THREAD();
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
	return attempts_count() - ended_count - ready_count;
}

void
attempts_check_at(int64_t at)
{
	if (at != 0)
		deadline_no_later_than(&next_check, at);
}

void
attempts_check_soon(void)
{
	attempts_check_at(steady_now());
}

struct attempt *
attempt_find(int64_t job, int64_t number)
{
	ASSERT_LOOP_THREAD();
	return attempts ? g_hash_table_lookup(attempts, &(struct attempt_id){ job, number }) : NULL;
}

struct attempt *
attempt_new(int64_t job, int64_t number)
{
	ASSERT_LOOP_THREAD();
	struct attempt *a = g_new(struct attempt, 1);

	*a = (struct attempt){ { job, number }, .phase = ATTEMPT_DETACHED, .began = steady_now() };
	g_hash_table_add(attempts, a);
	return a;
}

static enum slot_kind
slot_of_adopted(const struct worker *w, const struct job *job)
{
	enum slot_kind kind = worker_slot_for(w->info, &job->lane);

	return kind == SLOT_ON_FAILURE && !on_failure_slot_is_free() ? SLOT_USUAL : kind;
}

static void
detach(struct attempt *a, int phase)
{
	if (a->worker)
		a->worker->busy[a->slot]--;
	a->worker = NULL;
	a->phase = phase;
}

/* A worker of another user is not believed about an attempt that it cannot have been given. */
static bool
may_hold(const struct process *p, const struct attempt *a)
{
	if (!p || !pool_user(p))
		return true;
	return (!a->process || a->process == p) &&
	    (!a->job || task_is_for_handler(local_host(), need_of_lane(&a->job->lane).task));
}

void
attempt_set_job(struct attempt *a, struct job *job, int64_t age)
{
	int64_t timeout = job_timeout(local_host(), job_spec(job));

	/* An adopted attempt has had a usual slot until now, since its job was not known. */
	if (a->worker) {
		a->worker->busy[a->slot]--;
		a->slot = slot_of_adopted(a->worker, job);
		a->worker->busy[a->slot]++;
		claim_request();
	}
	a->job = job;
	a->began -= age;
	a->evict_after = 2 * timeout + local_host()->kill_grace;
	a->evict_at = timeout ? a->began + a->evict_after : 0;
	attempts_check_at(a->evict_at);
	if (!may_hold(a->process, a)) {
		detach(a, ATTEMPT_DETACHED);
		a->process = NULL;
		g_clear_pointer(&a->run_as, g_free);
	}
}

static void
send_stop(struct peer *peer, struct attempt_id id, bool now)
{
	g_autoptr(json_t) message = json_pack(
	    "{sI sI sb}", "id", (json_int_t)id.job, "attempt", (json_int_t)id.number, "now", now);

	peer->notify(peer, "job.stop", message);
}

static void
ask_worker_to_stop(struct attempt *a, bool now)
{
	int64_t by = steady_now() + (now ? 0 : local_host()->kill_grace) + STOP_TIMEOUT;

	if (a->phase != ATTEMPT_HELD || (a->stop_by && (!now || a->stop_by <= by)))
		return;
	send_stop(a->worker->peer, a->id, now);
	a->stop_by = by;
	attempts_check_at(by);
}

void
attempt_attach(struct attempt *a, struct worker *w)
{
	detach(a, ATTEMPT_HELD);
	a->worker = w;
	a->process = w->process;
	g_free(a->run_as);
	a->run_as = g_strdup(pool_user(w->process));
	g_free(a->holder);
	a->holder = g_strdup(w->peer->user);
	a->unseen = !pool_pid(w->process);
	a->stop_by = 0;
	w->busy[a->slot]++;
	if (a->stopping)
		ask_worker_to_stop(a,
		    a->imposed_outcome == OUTCOME_STALLED || a->imposed_outcome == OUTCOME_EVICTED);
}

void
attempt_impose_outcome(struct attempt *a, enum outcome outcome, const char *reason)
{
	if (a->imposed_outcome != NO_OUTCOME || outcome == NO_OUTCOME || a->phase == ATTEMPT_ENDED)
		return;
	a->imposed_outcome = outcome;
	a->reason = g_strdup(reason);
}

void
attempt_stop(struct attempt *a, bool now, enum outcome outcome, const char *reason)
{
	if (a->phase == ATTEMPT_READY)
		attempt_unclaim(a);
	attempt_impose_outcome(a, outcome, reason);
	a->stopping = true;
	ask_worker_to_stop(a, now);
}

void
attempt_forbid_rerun(struct attempt *a, const char *reason)
{
	attempt_impose_outcome(a, OUTCOME_UNRECOVERABLE, reason);
}

void
attempts_stop(bool now, enum outcome outcome, const char *reason)
{
	g_autoptr(GList) all = attempts_all();

	for (GList *l = all; l; l = l->next)
		attempt_stop(l->data, now, outcome, reason);
}

/* For a report of an attempt that is not in the table.  The store tells whether it still counts. */
static void
store_report_alone(void *request)
{
	struct request *req = request;

	result_store(&(struct pending_result){
	    report_attempt_id(req->args), report_result(req->args), .req = req });
}

static void
ignore_report(void *request)
{
	struct request *req = request;

	req->answer(req, json_object(), NULL);
}

static void
on_stored(void *arg)
{
	struct attempt *a = arg;

	ended_count--;
	g_slist_free_full(a->repeated_reports, a->run_as ? ignore_report : store_report_alone);
	g_hash_table_remove(attempts, a);
}

struct attempt *
attempt_of_claim(struct job *job)
{
	struct attempt *a = attempt_find(job->id, job->attempt);

	/* A promoted replica has reused the attempt's number.  Ending the old one ends both. */
	if (a) {
		attempt_stop(a, true, OUTCOME_STALLED, "the store no longer had it running");
		job_free(job);
		return NULL;
	}
	a = attempt_new(job->id, job->attempt);
	attempt_set_job(a, job, 0);
	return a;
}

void
attempt_keep_ready(struct attempt *a, struct worker *w, int64_t start_by, int64_t clock_offset)
{
	a->phase = ATTEMPT_READY;
	a->never_began = true;
	a->ready_for = w;
	a->start_by = start_by;
	a->clock_offset = clock_offset;
	a->link.data = a;
	g_queue_push_tail_link(&w->ahead.ready, &a->link);
	ready_count++;
}

static void
leave_ready_list(struct attempt *a, int phase)
{
	if (a->phase == ATTEMPT_READY) {
		g_queue_unlink(&g_steal_pointer(&a->ready_for)->ahead.ready, &a->link);
		ready_count--;
	}
	a->phase = phase;
}

void
attempt_begin(struct attempt *a)
{
	leave_ready_list(a, ATTEMPT_DETACHED);
	a->never_began = false;
	a->began = steady_now();
	a->job->started_at = a->began + a->clock_offset;
	a->evict_at = a->evict_at ? a->began + a->evict_after : 0;
	attempts_check_at(a->evict_at);
}

void
attempt_unclaim(struct attempt *a)
{
	leave_ready_list(a, ATTEMPT_ENDED);
	a->never_began = true;
	ended_count++;
	unclaim_store(a->id.job, on_stored, a);
	claim_request();
}

/* An eviction is withdrawn if the attempt had ended in time, and only its report was late. */
static bool
imposed_outcome_applies(const struct attempt *a, const struct result *result)
{
	if (a->imposed_outcome == OUTCOME_EVICTED && result->duration >= a->evict_after)
		return true;
	/* A worker that was told to stop reports "interrupted", as it does not know why. */
	return a->imposed_outcome != NO_OUTCOME && result->end.outcome == OUTCOME_INTERRUPTED;
}

static void
end_attempt(struct attempt *a, struct result *result, struct request *req)
{
	detach(a, ATTEMPT_ENDED);
	ended_count++;
	job_progress_flush(a->progress);

	if (result->duration < 0)
		result->duration = steady_now() - a->began;
	if (imposed_outcome_applies(a, result)) {
		result->end.outcome = a->imposed_outcome;
		result->end.error = a->reason;
	}
	if (a->run_as)
		result->run_as = a->run_as;
	result_store(&(struct pending_result){
	    a->id, *result, a->job, req, on_stored, a, .only_for_handler = a->run_as && !a->job });
	claim_request();
}

static void
end_without_report(struct attempt *a, bool started)
{
	struct result result = { .end = { a->imposed_outcome, started, .error = a->reason },
		.duration = -1 };

	end_attempt(a, &result, NULL);
}

void
attempt_end_swept(struct attempt *a)
{
	end_without_report(a, true);
}

void
attempt_give_back(struct attempt *a, enum outcome outcome, const char *reason)
{
	attempt_impose_outcome(a, outcome, reason);
	end_without_report(a, false);
}

/* A worker that lacks a resource gives each job back, so the queue moves and nothing runs. */
static void
note_progress(const struct attempt *a, const struct result *result)
{
	static const char activity[] = "starting jobs in a worker";

	if (result->end.started)
		progress_resumed(activity);
	else if (result->end.outcome == OUTCOME_INTERRUPTED && !a->stopping && result->end.error)
		progress_failed(activity, a->began, result->end.error);
}

void
attempt_report(struct request *req)
{
	struct attempt_id id = report_attempt_id(req->args);
	struct attempt *a = attempt_find(id.job, id.number);
	const struct process *sender = req->peer->worker->process;

	if ((pool_user(sender) && (!a || a->process != sender)) || (a && a->never_began)) {
		ignore_report(req);
	} else if (!a) {
		store_report_alone(req);
	} else if (a->phase == ATTEMPT_ENDED) {
		a->repeated_reports = g_slist_prepend(a->repeated_reports, req);
	} else {
		struct result result = report_result(req->args);

		note_progress(a, &result);
		if (a->worker && a->slot == SLOT_USUAL)
			pace_note_job(&a->worker->ahead.pace, steady_now() - a->began);
		/* A worker that gives no totals has left it to the files. */
		if (a->has_streamed) {
			result.out.is_known &= result.out.total > 0;
			result.err.is_known &= result.err.total > 0;
		}
		end_attempt(a, &result, req);
	}
}

/* Accepting the worker would renew the lease whose end is all that can stop that attempt. */
bool
attempts_may_adopt(const GArray *running, GError **err)
{
	for (guint i = 0; i < running->len; i++) {
		struct attempt_id id = g_array_index(running, struct attempt_id, i);
		const struct attempt *a = attempt_find(id.job, id.number);

		if (a && a->stop_ignored)
			return fail(err, ERR_WRONG_STATE,
			    "this worker was told to end job %" PRId64
			    "; end it, and say hello again",
			    id.job);
	}
	return true;
}

/*
 * A new supervisor does not know who held an attempt.  It takes the word of a remote worker only
 * for one that runs on this host, and that the worker could have been given anyway.
 */
static bool
token_may_hold(const struct token *t, const struct attempt *a)
{
	if (a && a->holder)
		return g_str_equal(a->holder, t->user);
	return a && a->unseen && token_covers_lane(t, &a->job->lane);
}

bool
attempts_adopt(struct worker *w, const GArray *running)
{
	bool unknown = false;

	for (guint i = 0; i < running->len; i++) {
		struct attempt_id id = g_array_index(running, struct attempt_id, i);
		struct attempt *a = attempt_find(id.job, id.number);

		if ((w->peer->token && !token_may_hold(w->peer->token, a)) ||
		    (a && (a->phase > ATTEMPT_DETACHED || !may_hold(w->process, a)))) {
			send_stop(w->peer, id, true);
			continue;
		}
		unknown |= !a || (a->job && job_is_ahead(a->job));
		a = a ? a : attempt_new(id.job, id.number);
		if (a->job && !a->worker)
			a->slot = slot_of_adopted(w, a->job);
		a->no_evict_until = steady_now() + RESEND_TIME;
		attempt_attach(a, w);
	}

	g_autoptr(GList) all = attempts_all();

	for (GList *l = all; l; l = l->next) {
		struct attempt *a = l->data;

		if (a->phase != ATTEMPT_DETACHED || a->process != w->process || a->stop_ignored)
			continue;
		attempt_impose_outcome(a, OUTCOME_STALLED, "its worker came back without it");
		a->phase = ATTEMPT_LOST;
	}
	attempts_check_soon();
	return unknown;
}

void
attempts_lose_worker(struct worker *w)
{
	g_autoptr(GList) all = attempts_all();

	for (GList *l = all; l; l = l->next) {
		struct attempt *a = l->data;

		if (a->ready_for == w)
			attempt_unclaim(a);
		if (a->worker != w)
			continue;
		detach(a, ATTEMPT_DETACHED);
		/* The entry of a process without a pid ends with its connection. */
		if (a->unseen)
			a->process = NULL;
		a->lost_at = MAX(a->lost_at, w->leased_until + KILL_TIME);
		attempts_check_at(a->lost_at);
	}
}

void
attempts_lose_process(struct process *p)
{
	g_autoptr(GList) all = attempts_all();
	g_autofree char *reason = pool_why_killed(p) ?
	    g_strdup_printf("its worker (pid %d) was killed: %s", pool_pid(p), pool_why_killed(p)) :
	    g_strdup_printf("its worker (pid %d) died", pool_pid(p));

	for (GList *l = all; l; l = l->next) {
		struct attempt *a = l->data;

		if (a->process != p)
			continue;
		a->process = NULL;
		if (a->phase != ATTEMPT_DETACHED)
			continue;
		attempt_impose_outcome(a, OUTCOME_STALLED, reason);
		a->phase = ATTEMPT_LOST;
	}
	attempts_check_soon();
}

void
attempts_start(struct event_base *base, void (*check)(void))
{
	attempts = g_hash_table_new_full(hash_id, same_id, attempt_free, NULL);
	deadline_init(&next_check, base, check);
}

void
attempts_close(void)
{
	deadline_clear(&next_check);
	g_clear_pointer(&attempts, g_hash_table_unref);
}
