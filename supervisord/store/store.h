/*
 * The store's threads.  The loop posts an op; a thread runs it inside a transaction, with all the
 * others that are pending; and once that has committed the loop gets it back.
 */
#pragma once

#include <event2/event.h>

#include "supervisord/base/request.h"
#include "supervisord/store/db.h"

struct op;

struct op_type {
	enum store_thread thread;

	/*
	 * One of these, on the store thread.  It sets the op's result or its error; before an error
	 * it must have written nothing, or call db_abort().  A rollback can make it run again, with
	 * both cleared.
	 */
	void (*run)(struct db *db, struct op *op);
	void (*run_many)(struct db *db, struct op **ops, size_t n);

	/* Optional, on the loop's thread, even after a fault.  Then req, if still set, is answered.
	 */
	void (*done)(struct op *op);
	void (*clear)(struct op *op); /* frees what the type added to struct op */

	enum {
		RANK_RESULT = -1,
		RANK_PLAIN,
		RANK_CLAIM
	} rank;		    /* the order within a transaction */
	bool retry_forever; /* outlasts every fault, and fails only when the store is closed */
};

struct op {
	const struct op_type *type;
	struct request *req;
	json_t *result;
	GError *error;
	bool cheap;	  /* costs a row of a set, not statements of its own: more fit in a batch */
	bool may_offload; /* the writer's, but in a crowd it may go by THREAD_RESULTS, in no order
		       with the rest */
	bool busy;	  /* set by run, having written nothing: try again shortly */
	bool isolated;	  /* it met a fault in company, and now runs by itself */

	bool posted;
	bool offloaded; /* to the spare line */
	int64_t posted_at;
	GList link;
};

/* A zeroed struct of this size that starts with struct op.  req may be NULL. */
void *op_new(const struct op_type *type, size_t size, struct request *req);
void op_post(struct op *op);   /* from done too, to go on with the next page */
void op_finish(struct op *op); /* answers and frees one never posted, or kept with op_hold() */
void op_hold(struct op *op);   /* from done: it will be posted again, or dropped, later */
void op_post_new(const struct op_type *type, struct request *req); /* both, for a plain struct op */

struct store_hooks {
	void (*flushing)(void); /* the last chance to post to the transaction that is forming */
	void (*news)(unsigned news, bool ours); /* after each transaction's ops, even if 0 */
};

bool store_check_url(const char *url, GError **err);

/* url has passed that check, or is NULL for SQLite in dir.  Fails only for what waiting cannot
 * mend. */
bool store_open(struct event_base *base, const char *dir, const char *url, const char *node,
    const struct store_hooks *hooks, GError **err);
void store_close(void); /* fails what is pending */

/* For the loop's thread. */
struct event_base *store_loop(void);
void store_flush_soon(void);
bool store_busy(void);	       /* whether any op is on its way */
bool store_writing(void);      /* whether one is, through the writer */
const char *store_error(void); /* why it cannot be used, or NULL */

/* For any thread. */
bool store_is_shared(void);
const char *store_kind(void); /* "sqlite" or "postgresql" */
