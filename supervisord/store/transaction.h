/* One try at running a batch of ops as a transaction.  batch.c decides what follows a fault. */
#pragma once

#include "supervisord/store/op.h"

/* Adjacent ops of a batch that run in one call: n of them, from first on. */
struct op_group {
	GList *first;
	size_t n;
};

/*
 * Begins a transaction on a db that is connected or has a fault, runs the ops and commits.  The
 * outcome is in db->fault.  Returns the group that was running when the fault appeared; it is
 * empty if there was no fault, or if it came at the begin or the commit.
 */
struct op_group transaction_run(struct db *db, GQueue *ops);
