/* How many jobs each lane has in each state, kept as they move so that nobody has to count. */
#pragma once

#include "supervisord/store/job.h"

struct tally {
	struct lane lane;
	int64_t jobs[JOB_STATES];
};

/* What this transaction adds to a lane's counts, by state; to be changed before the next call. */
int64_t *tally_changes(struct db *db, const struct lane *lane);
void tally_write(struct db *db); /* before the commit */

/* struct tally, this transaction's changes included.  It belongs to the transaction. */
GArray *tally_read(struct db *db);

/* {state: count} for one queue, or for all if it is NULL. */
json_t *tally_counts(const GArray *tally, const char *queue);

int64_t tally_count(const GArray *tally, const char *queue, enum job_state state);

bool lane_equal(const struct lane *a, const struct lane *b);
struct lane lane_copy(const struct lane *lane);
void lane_clear(struct lane *lane); /* of a copy */
