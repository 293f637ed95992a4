/*
 * Which lanes a claim has to look at.  Only the lanes whose first jobs are the earliest can get one
 * of a few slots, so a claim's cost need not depend on how many other lanes there are.
 *
 * Workers that serve the same lanes share a line of those lanes' heads, kept in order of place.  A
 * head is only a bound, so those at the front of a long line are looked up in the store, and moved
 * back, until there is a job for each slot that is known to come before all the rest.
 */
#pragma once

#include "supervisord/jobs/offer.h"
#include "supervisord/store/job.h"

struct head {
	struct lane lane;
	int64_t priority, turn; /* no waiting job sorts before this */
	bool empty;
	bool was_empty; /* until the last job that became ready in it */

	/* The rest is private to fronts.c. */
	bool is_filed;
	int64_t filed_priority, filed_turn;
	uint64_t located_in, chosen_in; /* numbers of claims */
};

/* Whether nothing but a lack of slots can hold back the lane's first job. */
typedef bool lane_test(const struct lane *lane, void *arg);

/* After any change to a head.  One that is empty is then in no line, and may be freed. */
void fronts_update(struct head *head);

/*
 * Returns the heads that may give one of the offers a job; the caller frees the array.  all is the
 * set of heads.  Those that the store has shown to be empty are added to emptied.
 */
GPtrArray *fronts_choose(struct db *db, GHashTable *all, const GPtrArray *offers,
    lane_test *is_free, void *arg, GHashTable *emptied);

/* Whether a lane of shell jobs may have been served by none of the last claim's offers. */
bool fronts_may_have_unserved(void);
bool fronts_have_groups(void);

void fronts_free(void);
