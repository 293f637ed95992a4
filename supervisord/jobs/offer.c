#include "supervisord/jobs/offer.h"

bool
offer_serves(const struct offer *offer, const struct lane *lane)
{
	enum slot_kind wanted = worker_slot_for(offer->info, lane);
	bool fits = offer->kind == wanted ||
	    (offer->kind == SLOT_USUAL && wanted == SLOT_ON_FAILURE && !offer->is_ahead);

	return fits && !offer->is_closed && worker_serves(offer->info, lane);
}

int
offer_free_slots(const struct offer *offer)
{
	if (!offer || offer->is_closed)
		return 0;
	for (guint i = 0; offer->kind == SLOT_ON_FAILURE && i < offer->siblings->len; i++) {
		const struct offer *other = &g_array_index(offer->siblings, struct offer, i);

		if (other->kind == SLOT_ON_FAILURE && other->jobs->len > 0)
			return 0;
	}
	return offer->slots - (int)offer->jobs->len;
}
