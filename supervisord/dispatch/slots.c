#include "supervisord/dispatch/slots.h"

#include "lib/base/clock.h"
#include "supervisord/dispatch/attempts.h"

/* A worker gets no job if its deadline could pass before its next heartbeat is answered. */
#define DEADLINE_NEAR 200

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

		unreported -= other->busy;
		if (g_strcmp0(pool_name(other->process), pool_name(w->process)) == 0)
			slots -= other->busy + other->offered;
	}
	return pool_missing() > 0 ? slots - unreported : slots;
}

int
worker_free_slots(const struct worker *w)
{
	int slots = w->info->slots - w->busy - w->offered;

	if (w->draining || w->leased_until - steady_now() < DEADLINE_NEAR)
		return 0;
	return slots > 0 && w->pool_slots > 0 ? MIN(slots, free_slots_in_pool(w)) : slots;
}
