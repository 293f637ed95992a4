/* The store, as the loop sees it: post an op, and get it back once it has committed. */
#pragma once

#include <event2/event.h>

#include "supervisord/store/op.h"

/* Returns a zeroed struct of this size that starts with struct op.  req may be NULL. */
void *op_new(const struct op_type *type, size_t size, struct request *req);

/* An op's done function may post it again, for example to go on with the next page. */
void op_post(struct op *op);
void op_post_new(const struct op_type *type, struct request *req); /* for a plain struct op */

/* Called from an op's done function, keeps the op for a later op_post() or op_finish(). */
void op_hold(struct op *op);

/* Answers the request of an op that was never posted, or was held, and frees the op. */
void op_finish(struct op *op);

struct store_hooks {
	/*
	 * Called before posted ops go to their threads: the last chance to join their batch.  It
	 * returns whether plain successes may wait for a later one.
	 */
	bool (*flushing)(void);

	/* Called after each transaction's ops are done, even if news is 0, and for remote news. */
	void (*news)(unsigned news, bool ours);
	void (*jobs_ready)(int64_t priority); /* of the most urgent that a commit made ready */
};

bool store_check_url(const char *url, GError **err);

/*
 * url has passed store_check_url(), or is NULL for SQLite in dir.  This fails only for a problem
 * that waiting cannot fix; a store that is merely down is tried again with each op.
 */
bool store_open(struct event_base *base, const char *dir, const char *url, const char *node,
    const struct store_hooks *hooks, GError **err);
void store_close(void); /* fails the ops that are pending */

/* For the loop. */
struct event_base *store_loop(void);
void store_flush_soon(void);	    /* has the flushing hook called, even if no op is posted */
bool store_busy(void);		    /* whether any op is on its way */
bool store_writing(void);	    /* whether an op of the writer is */
const char *store_long_write(void); /* names the long-running op that the writer is in, or NULL */
uint64_t store_write_count(void);   /* ops posted to the writer so far */
const char *store_error(void);	    /* why the store cannot be used, or NULL */

/* Call it once a second.  If the disk hangs, it says so and fails the requests that wait. */
void store_check_for_hang(void);

/* For any thread. */
bool store_is_shared(void);   /* whether other hosts may use it too */
const char *store_kind(void); /* "sqlite" or "postgresql" */
