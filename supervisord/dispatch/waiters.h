/*
 * Requests that wait for a condition in the store.  A waiter reads once, and after that only when a
 * job has ended, with pauses that grow with the cost of its read.  It outlasts an outage.
 */
#pragma once

#include "supervisord/store/store.h"

/* The start of an op whose type has waiter_done() as its done. */
struct waiter {
	struct op op;
	bool satisfied; /* set by the op's run */

	/* Sets op.error, or leaves op.result to be the answer. */
	void (*on_timeout)(struct waiter *w);

	int64_t began, deadline, next_read; /* steady */
	uint64_t wakes;			    /* how many there had been at its last read */
};

/* Like op_new().  The deadline comes from the request's timeout_ms. */
void *waiter_new(const struct op_type *type, size_t size, struct request *req,
    void (*on_timeout)(struct waiter *w));
void waiter_done(struct op *op);

void waiters_start(struct event_base *base);
void waiters_close(void);
void waiters_wake(void); /* a job may have ended */
void waiters_tick(void); /* drops the waiters whose clients have gone */
