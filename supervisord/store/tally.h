/* How many jobs each lane has in each state, updated with each change so that nobody counts. */
#pragma once

#include "proto/job.h"
#include "supervisord/store/db.h"
#include "supervisord/store/lane.h"

struct tally {
	struct lane lane;
	int64_t jobs[JOB_STATES];
};

/* Returns what this transaction adds to a lane's counts, by state, for the caller to change. */
int64_t *tally_changes(struct db *db, const struct lane *lane);
void tally_write(struct db *db); /* before the commit */

/*
 * Returns an array of struct tally, sorted by lane, that includes this transaction's changes and
 * ends with it.
 */
GArray *tally_read(struct db *db);

/* The same for users, to whom a job that was claimed ahead is waiting. */
GArray *tally_read_as_shown(struct db *db);

/* {state: count} for one queue, or for all if it is NULL. */
json_t *tally_counts(const GArray *tally, const char *queue);

int64_t tally_count(const GArray *tally, const char *queue, enum job_state state);

/* What this transaction will add to the stored count. */
int64_t tally_count_unwritten(const struct db *db, const char *queue, enum job_state state);
