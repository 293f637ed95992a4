/*
 * Notices when the store's clock is stepped (set forward or back), and shifts the times of delayed
 * jobs and of rate limits by as much, so that a delay keeps its length.  For the writer.
 */
#pragma once

#include "supervisord/store/db.h"

/* Call the first after the begin, and the second after a commit that is known to have worked. */
void store_clock_check(struct db *db);
void store_clock_commit(void);

/* How long the clock has run since its last step; INT64_MAX if none was seen. */
int64_t store_clock_steady_for(void);
