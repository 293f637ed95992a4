/* The groups of one queue as a transaction meets them, and what their limits allow each. */
#pragma once

#include "supervisord/jobs/limits.h"

#define NO_GROUP "" /* the name of the group that jobs without --group form */

struct job_group {
	struct queue_groups *of;
	struct allowance allowance; /* as of groups_read_limits() */
	int64_t started;	    /* by this transaction */

	/* The rest is private. */
	int64_t running;
	bool is_asked_for;
	char name[];
};

/* It belongs to the transaction.  limits is NULL for a queue that has none. */
struct queue_groups *groups_new(
    struct db *db, const char *queue, const struct queue_limits *limits);

bool groups_have_limits(const struct queue_groups *groups);

/* This runs no statement, so a row_fn may call it. */
struct job_group *groups_get(struct queue_groups *groups, const char *name);

/*
 * Sets the allowance of all that groups_get() has returned, in one round trip or two.  It is exact
 * while the transaction holds the queue's lock.
 */
void groups_read_limits(struct queue_groups *groups);

/* Counts the starts against the rate.  Returns when a group that it holds may go on, or 0. */
int64_t groups_record_starts(struct queue_groups *groups);

/* What the limits allow the group of one job. */
struct allowance group_allowance_of(struct db *db, const struct queue_limits *limits, int64_t job);

/* Their names as a JSON array, which belongs to the transaction. */
const char *groups_to_json(struct db *db, const GPtrArray *groups);
