/* The first half of a claim: which lanes it reads, and how the slots are divided among them. */
#pragma once

#include "supervisord/jobs/claim_op.h"
#include "supervisord/jobs/group_search.h"
#include "supervisord/jobs/local_host.h"

/* What a queue with limits may still start in this run of a claim. */
struct budget {
	const struct queue_limits *limits;
	int64_t jobs, started, more_at;
};

/* A lane that some offer serves. */
struct open_lane {
	struct head *head;
	GPtrArray *offers; /* those that can run its jobs */
	struct offer *last_offer;
	struct budget *budget;
	struct lane_place from;
	int64_t room;	/* for its jobs, in the offers and under its queue's limits */
	int64_t quota;	/* how many jobs to read from it */
	bool exhausted; /* it had fewer than that */

	struct queue_groups *groups; /* NULL unless its queue has groups, or limits for them */
	bool is_grouped;	     /* its jobs have groups, so they are not taken from its head */
	GArray *chosen;		     /* the candidates that claim_plan() has given a slot */
};

/* The state of one run, which serves all the claim ops of a transaction. */
struct claim_run {
	struct db *db;
	local_host_t *local;
	struct claim *result;
	GPtrArray *offers;
	GArray *lanes;
	GTree *limits; /* read when they are first needed */
	GHashTable *budgets;
	GHashTable *groups; /* struct queue_groups, by queue */
	int64_t jobs_max;
	bool cut_short; /* by jobs_max or by the limit on bytes */

	/* The job that comes first, if it was looked for. */
	const struct lane *first_lane;
	struct lane_place first;
};

lane_test claim_lane_is_free; /* its argument is the struct claim_run */

/* Finds the lanes that some offer serves, and takes the locks of their queues that have limits. */
void claim_open_lanes(struct claim_run *r, const GPtrArray *heads);

/* Sets each lane's quota and chosen jobs by a trial run on their places.  It locks no job. */
void claim_plan(struct claim_run *r);

/*
 * Runs the statement for each lane that has a quota and no groups.  It gets the cells of
 * {{lane_head}}, and then the lane's place among the open ones.
 */
void claim_read_lanes(struct claim_run *r, const char *statement, row_fn *fn, void *arg);

/* Returns false if no offer has a slot for the job, or a limit forbids it. */
bool claim_give_to_offer(const struct candidate *c);

void claim_retry_in(struct claim_run *r, int64_t ms);

/* The cells of {{lane_head}}. */
#define LANE_HEAD_CELLS(s) \
	TEXT((s)->head->lane.queue), TEXT((s)->head->lane.host), TEXT((s)->head->lane.need), \
	    INT((s)->from.priority), INT((s)->from.turn), INT((s)->quota)
