/*
 * Whose turn it is, among the groups of a queue and a priority: the one that has gone longest
 * without.  This lives in the writer's memory, so it costs a submit nothing, each host is fair by
 * itself, and to lose it costs at most one turn out of order.
 *
 * A lane's groups go in rounds, in which each is due one turn.  A group that arrives joins the
 * round under way, so it does not wait behind a backlog.  Once a round has been long it takes no
 * more, so that a stream of new groups cannot starve the old ones.
 */
#pragma once

#include "supervisord/jobs/groups.h"
#include "supervisord/store/job.h"

/* A waiting job that a claim may start. */
struct candidate {
	int64_t priority, turn;
	struct open_lane *lane;
	struct job *job; /* NULL if only its place in the lane was read */
	int64_t order;	 /* among those of its priority: at first its turn */

	/* For a job of a queue that has groups, or limits for them. */
	struct job_group *group;
	int64_t id;	   /* if it has a group of its own */
	int64_t due_since; /* this and last_turn are in starts on this host; less goes first */
	int64_t last_turn;
	int64_t nth; /* of its group's candidates */
};

/* The round of one lane and one priority. */
struct group_round {
	int64_t began, starts;
	int64_t last_job;   /* the last that may join it, or 0 while it is open */
	char *cursor;	    /* no group up to this name is due; see group_search.c */
	int64_t rest_until; /* steady */
};

/* It is valid until turns_tidy(). */
struct group_round *turns_round(struct db *db, const struct lane *lane, int64_t priority);
void turns_next_round(struct group_round *round);

/* Sets due_since and last_turn.  Returns whether the round, which may be NULL, owes it a turn. */
bool turns_rank(struct candidate *c, const struct lane *lane, const struct group_round *round);

/*
 * Sorts candidates in the order in which they should start.  A queue keeps the places that its jobs
 * have by age among those of other queues, and its groups take turns in those places.
 */
void candidates_sort(GArray *candidates);
void candidates_take_turns(GArray *candidates);

void turns_note_start(const struct lane *lane, int64_t priority, const char *group);

/* Before each claim.  It forgets everything when that is of no more use, or has grown large. */
void turns_tidy(bool groups_are_waiting);
void turns_free(void);
