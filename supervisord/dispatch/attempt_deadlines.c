#include "supervisord/dispatch/attempt_deadlines.h"

#include <inttypes.h>

#include "lib/base/clock.h"
#include "supervisord/audit/audit.h"
#include "supervisord/base/log.h"
#include "supervisord/dispatch/attempts.h"
#include "supervisord/pool/process.h"
#include "supervisord/store/store.h"

#define PAUSE_MIN 500

static GSList *sweeps; /* the ids in each that is under way */
static int64_t awake_at;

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

/* A worker that will not end a job is killed, or disconnected if Drover did not start it. */
static void
on_stop_ignored(struct attempt *culprit, GList *all)
{
	struct worker *w = culprit->worker;
	g_autofree char *why = g_strdup_printf("it would not end job %" PRId64, culprit->id.job);
	g_autofree char *reason = g_strconcat("its worker was dismissed, since ", why, NULL);

	culprit->stop_ignored = true;
	for (GList *l = all; l; l = l->next) {
		struct attempt *a = l->data;

		if (a->worker != w)
			continue;
		a->stop_by = 0;
		attempt_impose_outcome(a, OUTCOME_INTERRUPTED, reason);
	}
	w->draining = true;
	if (pool_kill(w->process, why))
		return;
	log_warn("disconnecting worker %d: %s", pool_pid(w->process), why);
	w->peer->hang_up(w->peer);
}

/* Whether this time has come.  If it is still to come, a check is arranged for then. */
static bool
is_due(int64_t at, int64_t now)
{
	if (at > now)
		attempts_check_at(at);
	return at != 0 && at <= now;
}

static void
check_deadlines(struct attempt *a, GList *all, int64_t now)
{
	if (a->phase == ATTEMPT_HELD && a->unkillable)
		return;
	/* A detached attempt is not evicted, since it may have ended long ago. */
	if (a->phase == ATTEMPT_HELD && is_due(a->evict_at, now) &&
	    (!a->no_evict_until || is_due(a->no_evict_until, now)))
		evict(a);
	if (a->phase == ATTEMPT_HELD && is_due(a->stop_by, now))
		on_stop_ignored(a, all);
	if (a->phase != ATTEMPT_DETACHED)
		return;
	if (!a->process && !a->unseen && pool_missing() == 0)
		attempt_impose_outcome(
		    a, OUTCOME_STALLED, "it was running when its supervisor and its worker died");
	else if (is_due(a->lost_at, now))
		attempt_impose_outcome(
		    a, OUTCOME_STALLED, "its worker was not heard from for a whole lease");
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
			attempt_end_swept(a);
	}
	g_array_unref(ids);
}

/*
 * Workers do not count a suspension of the machine against a timeout unless the store is shared, so
 * an eviction must not either.  A tick that comes very late is how one shows.
 */
void
attempts_discount_pause(void)
{
	int64_t late = steady_now() - awake_at - SECOND;
	g_autoptr(GList) all = late > PAUSE_MIN && !store_is_shared() ? attempts_all() : NULL;

	awake_at = steady_now();
	for (GList *l = all; l; l = l->next) {
		struct attempt *a = l->data;

		if (a->evict_at != 0)
			a->evict_at += late;
	}
}

void
attempt_deadlines_check(void)
{
	g_autoptr(GList) all = attempts_all();
	g_autoptr(GArray) lost = g_array_new(false, false, sizeof(struct attempt_id));
	int64_t now = steady_now();

	attempts_discount_pause();
	for (GList *l = all; l; l = l->next) {
		struct attempt *a = l->data;

		check_deadlines(a, all, now);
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
attempt_deadlines_start(void)
{
	awake_at = steady_now();
}

void
attempt_deadlines_close(void)
{
	g_clear_slist(&sweeps, (GDestroyNotify)g_array_unref);
}
