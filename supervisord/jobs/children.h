/*
 * Sets of children, and how a parent learns that one has finished.
 *
 * Design.  A set is a row in child_set, and each member a row in child.  The transaction that ends
 * a child copies its ending into that row and adds to the set's count, so a fan-out costs the same
 * for each child, however many there are.  "join" stores how many it expects.  Whoever makes the
 * count reach that number leaves a followup that wakes the parent.
 *
 * Guarantees.
 * - The count is the number of rows that hold an ending, since both change only under the lock of
 *   the set's row.  So counting a child again changes nothing, and a retry takes its count back.
 * - Nobody waits for that lock.  If another host has it, the child is counted by a followup.
 * - Once a set is joined it never changes, and it outlives its children's jobs.  So every later
 *   attempt of the parent gets the same answer.
 */
#pragma once

#include "supervisord/store/job.h"

struct child_set {
	int64_t id; /* 0 if there is no such set */
	int64_t finished;
	int64_t expected; /* negative until the parent has asked to join it */
	bool joined;
};

struct child_set child_set_read(struct db *db, int64_t parent, const char *name);
bool child_set_is_finished(struct child_set set);

/*
 * For a parent whose row the caller holds.  Joins the set if all its children have finished, and
 * otherwise arranges for the parent to be woken then.  Sets *busy if another host has the set.
 */
struct child_set child_set_join(struct db *db, int64_t parent, const char *name, bool *busy);

/* Makes the sets agree with the present states of these jobs, whose rows the caller holds. */
void children_count(struct db *db, const GArray *ids);

/* Takes back the count of jobs that are about to be looked at again, so that a join waits. */
void children_expect_again(struct db *db, const GArray *ids);

/* Leaves followups that cancel the unfinished children of these jobs. */
void children_cancel(struct db *db, const GArray *parents);

/* Forgets the sets of these jobs.  The children's own jobs are left as they are. */
void children_forget(struct db *db, const GArray *parents);

/* Forgets the sets begun, and undoes the joins made, from this position among the steps on. */
void children_forget_from(struct db *db, int64_t parent, int64_t position);
