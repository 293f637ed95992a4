/*
 * Claiming ahead, so that a slot does not stand empty while a result and a claim are committed.
 *
 * Design.  While a worker finishes short jobs and has a backlog, each claim takes more jobs than it
 * has free slots: about as many as it finishes in a few claims' time (pace.c).  They stay here, and
 * each is sent the moment that a slot is free.
 *
 * In the store such a job is running its first attempt, and has no started_at.  So no other host,
 * of any release, can claim it, and a job that is sent needs no commit first.  Users are shown it
 * as waiting (job_is_ahead()).  Its start is stored with its result, or by itself if that takes
 * long.
 *
 * Guarantees.
 * - A job that never began is given back without a trace: when it has waited for a dozen claims'
 *   time, when any is cancelled or edited, when a queue's pause or limits change, when a more
 *   urgent job is ready, and when its worker, its supervisor or the lease ends.  What this host
 *   commits is obeyed before the next job is sent, and what others commit once it is heard of.
 * - After a crash, start_note.h tells which jobs never began.  Where nothing can tell, as when
 *   another host takes them back, the attempt ends as interrupted and counts against no limit.
 * - A worker's jobs start in the order of their claims.  So it has one claim in flight at a time,
 *   and a claim stops at the first job that may not be claimed ahead (jobs/ahead.c).
 * - Nothing is claimed ahead from a queue with a limit, a rate or groups, so those stay exact.
 */
#include "supervisord/dispatch/look_ahead.h"

#include "lib/base/clock.h"
#include "lib/base/timer.h"
#include "supervisord/dispatch/job_message.h"
#include "supervisord/dispatch/lease.h"
#include "supervisord/dispatch/slots.h"
#include "supervisord/dispatch/start_note.h"
#include "supervisord/dispatch/starts.h"
#include "supervisord/jobs/local_host.h"

static struct deadline expiry;

static struct attempt *
first_ready(const struct worker *w)
{
	return w->ahead.ready.head ? w->ahead.ready.head->data : NULL;
}

/* Whatever spoiled the last look-ahead may well spoil the next. */
static void
rest(struct worker *w)
{
	w->ahead.rests_until = steady_now() + pace_hold_time();
}

static void
recall(struct worker *w)
{
	if (!first_ready(w) && !w->ahead.is_claiming)
		return;
	while (first_ready(w))
		attempt_unclaim(first_ready(w));
	w->ahead.claim_is_recalled = w->ahead.is_claiming;
	rest(w);
}

void
look_ahead_recall(void)
{
	for (const GList *l = workers_all(); l; l = l->next)
		recall(l->data);
}

static int64_t
least_urgent(const struct worker *w)
{
	const GList *last = w->ahead.ready.tail;

	return last ? ((struct attempt *)last->data)->job->priority : INT64_MIN;
}

void
look_ahead_yield_to(int64_t priority)
{
	for (const GList *l = workers_all(); l; l = l->next)
		if (priority < least_urgent(l->data))
			recall(l->data);
}

static void
recall_overdue(void)
{
	for (const GList *l = workers_all(); l; l = l->next) {
		const struct attempt *first = first_ready(l->data);

		if (first && first->start_by <= steady_now())
			recall(l->data);
		else if (first)
			deadline_no_later_than(&expiry, first->start_by);
	}
}

/* A host of release 0.1 would charge a stall for each of these jobs if this host died. */
int
look_ahead_room(const struct worker *w, bool rescan)
{
	int ready = (int)w->ahead.ready.length;
	int depth = w->ahead.has_backlog && worker_takes_jobs(w) && !lease_has_old_hosts() &&
		steady_now() >= w->ahead.rests_until ?
	    pace_depth(&w->ahead.pace, w->info->slots) :
	    0;

	/* Another host may have stored a job that overtakes these, and only a claim can tell. */
	if (rescan && ready > 0)
		return MAX(depth - ready, 1);
	/* It is not worth a claim until a third have gone. */
	return 3 * ready < 2 * depth ? depth - ready : 0;
}

void
look_ahead_accept(const struct claim *claim, struct offer *offer, bool may_start)
{
	struct worker *w = offer->owner;
	int64_t start_by = claim->began_at + pace_hold_time();

	if (offer->is_overtaken)
		recall(w);
	may_start &= w->peer && !w->ahead.claim_is_recalled;
	w->ahead.is_claiming = w->ahead.claim_is_recalled = false;
	if (offer->is_closed)
		rest(w);
	for (guint i = 0; i < offer->jobs->len && !claim->op.error; i++) {
		struct attempt *a = attempt_of_claim(g_steal_pointer(&offer->jobs->pdata[i]));

		if (a && may_start)
			attempt_keep_ready(a, w, start_by, claim->clock_offset);
		else if (a)
			attempt_unclaim(a);
	}
	if (first_ready(w))
		deadline_no_later_than(&expiry, first_ready(w)->start_by);
}

/* Those of the first attempts under way may be jobs whose starts are not yet stored. */
static void
replace_start_note(void)
{
	g_autoptr(GList) all = attempts_all();
	g_autoptr(GArray) ids = g_array_new(false, false, sizeof(int64_t));

	for (const GList *l = all; l; l = l->next) {
		const struct attempt *a = l->data;

		if (a->id.number == 1 && !a->never_began)
			g_array_append_val(ids, a->id.job);
	}
	start_note_replace(ids);
}

void
look_ahead_offer(struct offer *offer)
{
	struct worker *w = offer->owner;

	offer->is_ahead = w->ahead.is_claiming = true;
	offer->least_urgent = least_urgent(w);
	if (start_note_is_due())
		replace_start_note();
}

/* Notes the first n jobs that are ready as started.  Returns false if they may not start. */
static bool
prepare_to_send(const struct worker *w, guint n)
{
	g_autoptr(GArray) ids = g_array_sized_new(false, false, sizeof(int64_t), n);
	int64_t now = steady_now();

	for (const GList *l = w->ahead.ready.head; ids->len < n; l = l->next) {
		const struct attempt *a = l->data;

		if (a->start_by <= now || !worker_serves(w->info, &a->job->lane))
			return false;
		g_array_append_val(ids, a->id.job);
	}
	return lease_left() > 0 && start_note_add(ids);
}

static void
fill_slots(struct worker *w)
{
	int n = MIN(worker_free_slots(w, SLOT_USUAL), (int)w->ahead.ready.length);

	if (!worker_takes_jobs(w) || (n > 0 && !prepare_to_send(w, n))) {
		recall(w);
		return;
	}
	if (n <= 0)
		return;

	struct audit_lines *lines = audit_lines_new();

	while (n-- > 0) {
		struct attempt *a = first_ready(w);

		attempt_begin(a);
		audit_claim(lines, a->job, a->id.number);
		starts_store_soon(a);
		job_message_send(a, w, SLOT_USUAL);
	}
	audit_write(lines);
	audit_lines_free(lines);
	w->filled_at = steady_now();
}

void
look_ahead_fill_slots(void)
{
	for (const GList *l = workers_all(); l; l = l->next)
		if (first_ready(l->data))
			fill_slots(l->data);
}

bool
look_ahead_is_under_way(void)
{
	for (const GList *l = workers_all(); l; l = l->next) {
		const struct worker *w = l->data;

		if ((first_ready(w) && w->ahead.has_backlog) || w->ahead.is_claiming)
			return true;
	}
	return false;
}

void
look_ahead_start(struct event_base *base)
{
	deadline_init(&expiry, base, recall_overdue);
	start_note_open(local_host()->dir);
	starts_start(base);
}

void
look_ahead_close(void)
{
	deadline_clear(&expiry);
	start_note_close();
	starts_close();
}
