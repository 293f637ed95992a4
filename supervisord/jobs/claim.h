/* Filling free slots with waiting jobs, on the store thread. */
#pragma once

#include "supervisord/store/store.h"

/* Some of one worker's free slots. */
struct offer {
	struct worker *worker; /* not for the store thread */
	json_t *abilities;     /* see roster.h */
	int slots;
	GPtrArray *jobs; /* claimed for it, and running as far as the store knows */
};

struct claim {
	struct op op;
	GArray *offers;
	bool doubt; /* other hosts may have added work */

	bool held;	  /* jobs were left because of a queue's limit */
	bool unserved;	  /* shell jobs wait that no offer would take */
	int64_t retry_at; /* steady: when it is worth trying again with no news; or 0 */
};

void claims_run(struct db *db, struct op **ops, size_t n);
