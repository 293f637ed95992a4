/*
 * Requests that wait for a condition in the store.  A waiter reads once.  It reads again when the
 * job that it names has changed or, if it names none, when any job has ended, and always with a
 * pause that grows with the cost of its read.  It outlasts an outage.
 */
#pragma once

#include "supervisord/dispatch/job_watch.h"
#include "supervisord/store/store.h"

/* The start of an op whose type has waiter_done() as its done. */
struct waiter {
	struct op op;

	/* The op's run sets these. */
	bool satisfied;
	bool has_more;		/* it has read a page; waiters take turns at further pages */
	struct job_watch watch; /* if it has an id, no read can satisfy until that job changes */

	/* Sets op.error, or leaves op.result to be the answer. */
	void (*on_timeout)(struct waiter *w);

	bool has_turn, watch_fired;
	int64_t began, deadline, next_read; /* steady */
	uint64_t wakes;			    /* how many there had been at its last read */
};

/* Like op_new().  The deadline comes from the request's timeout_ms. */
void *waiter_new(const struct op_type *type, size_t size, struct request *req,
    void (*on_timeout)(struct waiter *w));
void waiter_done(struct op *op);

/* For a waiter whose type has no run: it is answered when its watch fires, or at its deadline. */
void waiter_watch_only(struct waiter *w);

void waiters_start(struct event_base *base);
void waiters_close(void);
void waiters_wake(void); /* a job may have ended */
void waiters_tick(void); /* drops the waiters whose clients have gone */
