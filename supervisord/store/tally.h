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

/* Visits each lane with waiting jobs, and maybe ones that this transaction has emptied. */
typedef void lane_visitor(const struct lane *lane);
void tally_each_waiting_lane(struct db *db, lane_visitor *visit);

/*
 * The stored counts by state, of one queue or of all if it is NULL.  With many lanes this is far
 * cheaper than reading them.
 */
void tally_read_totals(struct db *db, const char *queue, int64_t totals[JOB_STATES]);
void tally_read_totals_as_shown(struct db *db, int64_t totals[JOB_STATES]);

/* {state: count} for one queue, or for all if it is NULL. */
json_t *tally_counts(const GArray *tally, const char *queue);

int64_t tally_count(const GArray *tally, const char *queue, enum job_state state);

/* What this transaction will add to each queue's stored count, as GINT_TO_POINTER(). */
GHashTable *tally_unwritten_by_queue(const struct db *db, enum job_state state);
