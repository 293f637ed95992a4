/* Runs a batch of ops as a transaction, and decides what a fault means for each of them. */
#pragma once

#include "supervisord/store/op.h"

/* What a store thread keeps from one batch to the next. */
struct runner {
	struct db *db;
	GQueue retries;		   /* ops that wait for a lock, or for the store to come back */
	int64_t retry_at;	   /* steady */
	int64_t backoff;	   /* in ms; it doubles for as long as ops must be retried */
	bool reported_down;	   /* the loop was last told that the store is unavailable */
	unsigned undelivered_news; /* from connecting; it goes out with the next commit */
};

/* Empties ops: each is delivered to the loop, or moved to r->retries. */
void batch_run(struct runner *r, GQueue *ops);
