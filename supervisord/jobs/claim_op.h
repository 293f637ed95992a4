/* The op that asks for jobs, and what it finds. */
#pragma once

#include "supervisord/jobs/offer.h"
#include "supervisord/store/store.h"

struct claim {
	struct op op;
	GArray *offers;
	bool rescan; /* other hosts may have added work */

	/* What the claim found. */
	bool held_by_limit;   /* jobs may have been left because of a queue's limit */
	bool has_unserved;    /* shell jobs are waiting that no offer would take */
	int64_t retry_at;     /* steady: when it is worth trying again even with no news; or 0 */
	int64_t began_at;     /* steady: when its transaction did */
	int64_t clock_offset; /* at least so much is the store's clock ahead of the steady one */
};
