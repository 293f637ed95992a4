/*
 * How ops travel between the loop and the store threads.  Each thread has an inbox of ops, and all
 * share one outbox of deliveries for the loop.  One mutex guards them, and an eventfd wakes the
 * receiver.  Whoever has taken an op or a delivery out owns it, and needs no lock to use it.
 */
#pragma once

#include "supervisord/store/op.h"

/* The most cheap ops in one batch.  Ending a batch lets the loop and the store work in parallel. */
#define BATCH_MAX 4000

/* What a store thread hands back to the loop. */
struct delivery {
	enum store_thread thread;
	GQueue ops;		   /* they have committed, or they have an error */
	struct audit_lines *audit; /* or NULL */
	unsigned news;
	bool has_ready_jobs;
	int64_t most_urgent; /* the first priority among them */
	bool news_is_remote; /* it came from another host */

	bool has_health;
	char *health_error; /* why this thread cannot use the store, or NULL if it can again */
};

/* For the loop. */
void mailbox_open(void);
void mailbox_close(void);
void mailbox_send_ops(enum store_thread thread, GQueue *ops); /* empties ops */
int mailbox_delivery_fd(void); /* readable when there are deliveries */
GQueue mailbox_take_deliveries(void);

/* Tells the threads to stop.  From then on mailbox_stop_fd() is readable, which ends any wait. */
void mailbox_request_stop(void);

/* For any thread. */
int mailbox_stop_fd(void);
bool mailbox_stop_requested(void);

/* Moves the matching ops from a thread's inbox to ops; all of them if matches is NULL. */
void mailbox_withdraw_ops(enum store_thread thread, op_filter *matches, GQueue *ops);

/* The rest is for a store thread, and uses that thread's own inbox. */

/*
 * Moves ops from the inbox to batch until they count for max cheap ops, or their requests for
 * max_bytes, sorted by rank.  Those in
 * retries, unless it is NULL, first go back to the front of the inbox.
 */
void mailbox_take_batch(GQueue *batch, int max, int64_t max_bytes, GQueue *retries);
void mailbox_deliver(struct delivery *d); /* takes ownership */

/*
 * Both return false if the thread should stop.  mailbox_wait() also returns when ops arrive or
 * other_fd is readable.  Its other_fd and timeout may be -1 for none.
 */
bool mailbox_wait(int other_fd, int timeout_ms);
bool mailbox_sleep(int64_t ms);
