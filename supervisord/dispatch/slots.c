#include "supervisord/dispatch/slots.h"

#include "lib/base/clock.h"
#include "supervisord/dispatch/attempts.h"

/* A worker gets no job if its deadline could pass before its next heartbeat is answered. */
#define DEADLINE_NEAR 200

static int
taken(const struct worker *w, enum slot_kind kind)
{
	return w->busy[kind] + w->offered[kind];
}

/*
 * A pool's slots are shared with the workers that it is draining, and with the last supervisor's
 * until they say what they run.  So a restart never runs more at once than the pool allows.
 */
static int
free_slots_in_pool(const struct worker *w)
{
	int slots = w->pool_slots, unreported = (int)attempts_alive();

	for (const GList *l = workers_all(); l; l = l->next) {
		const struct worker *other = l->data;

		unreported -= worker_running_jobs(other);
		if (g_strcmp0(pool_name(other->process), pool_name(w->process)) == 0)
			slots -= taken(other, SLOT_USUAL);
	}
	return pool_missing() > 0 ? slots - unreported : slots;
}

bool
worker_takes_jobs(const struct worker *w)
{
	return !w->draining && w->leased_until - steady_now() >= DEADLINE_NEAR;
}

int
worker_free_slots(const struct worker *w, enum slot_kind kind)
{
	int slots = w->info->slots - taken(w, SLOT_USUAL);

	if (!worker_takes_jobs(w))
		return 0;
	if (kind == SLOT_USUAL)
		return slots > 0 && w->pool_slots > 0 ? MIN(slots, free_slots_in_pool(w)) : slots;
	/* The first of the extra slots is kept for --on-failure jobs. */
	if (kind == SLOT_UNCOUNTED)
		return w->info->extra_slots - 1 - taken(w, SLOT_UNCOUNTED);
	return w->info->extra_slots > 0 && on_failure_slot_is_free();
}
