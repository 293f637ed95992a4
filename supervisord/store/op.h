/*
 * An op is one unit of work for the store.  The loop posts it (see store.h), a store thread runs
 * it inside a transaction, and the loop gets it back when that transaction has committed.
 */
#pragma once

#include "supervisord/base/request.h"
#include "supervisord/store/db.h"

/* The order in which the ops of one transaction run. */
enum op_rank {
	RANK_RESULT = -1, /* first, because a result frees locks and room under limits */
	RANK_PLAIN,
	RANK_CLAIM, /* last, so that it sees the jobs that the others made claimable */
};

struct op;

struct op_type {
	enum store_thread thread;

	/*
	 * Give one of these.  It is called on the store thread, and sets the op's result or its
	 * error.  If it sets an error, it must have written nothing, or else call db_abort().
	 * After a rollback it can be called again, with the result and the error cleared.
	 * run_many gets a group: all the ops of this type that are adjacent in the batch.
	 */
	void (*run)(struct db *db, struct op *op);
	void (*run_many)(struct db *db, struct op **ops, size_t n);

	/*
	 * Optional.  It is called on the loop, whether the op succeeded or not.  Afterwards the
	 * op's request is answered, if op->req is still set.
	 */
	void (*done)(struct op *op);
	void (*clear)(struct op *op); /* frees what the type added to struct op */

	const char *activity; /* for progress.h, if it changes the store and no client asks */
	const char
	    *long_running; /* its name, if it may take minutes; it is then a batch by itself */
	enum op_rank rank;
	bool retry_forever; /* it is retried after any fault, until the store is closed */
};

struct op {
	const struct op_type *type;
	struct request *req; /* or NULL */
	json_t *result;
	GError *error;
	bool cheap;	  /* it only adds a row to its group's statements, so more fit in a batch */
	bool may_offload; /* under load THREAD_RESULTS may run it, out of order with other ops */
	bool busy;	  /* set by run, which wrote nothing because of a lock: try again shortly */

	/* The rest is private to store/. */
	bool has_failed; /* since it was posted */
	bool isolated;	 /* its group met a fault, so it now runs in a group of its own */
	bool posted;	 /* it is on its way, or held, so it must not be freed yet */
	bool offloaded;	 /* it was moved to THREAD_RESULTS */
	int64_t posted_at;
	GList link; /* an op is in one queue at a time, so queueing it allocates nothing */
};

/* Discards what an earlier run of the op left in it. */
void op_clear_outcome(struct op *op);

typedef bool op_filter(const struct op *op);

/* Queues of ops.  ops_pop() returns NULL if the queue is empty. */
void ops_push(GQueue *ops, struct op *op);
struct op *ops_pop(GQueue *ops);

/* These append to "to", and keep the order. */
void ops_move_all(GQueue *to, GQueue *from);
void ops_move_matching(GQueue *to, GQueue *from, op_filter *matches);
