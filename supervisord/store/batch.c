/*
 * Group commit, and what happens when it fails.
 *
 * Design.  A batch is the ops that were waiting for a store thread, sorted by rank.  They all run
 * in one transaction, so they share one disk flush.  Faults are sticky (see db.h): ops do not check
 * each statement, and the first fault rolls the whole transaction back.  The batch is then run
 * again, changed according to the fault, until every op is delivered or put aside for a retry:
 *
 * - The store is down.  Nobody is at fault.  The ops are retried with backoff for a short time,
 *   and then fail.
 * - One op met a lock, was refused, or aborted itself.  That op, the culprit, leaves the batch and
 *   the rest run again.  If the fault came while a group was running, its ops are first marked as
 *   isolated and run one by one.  If it came from a statement that db_send() had deferred, the
 *   batch is first run with nothing deferred.  Either way the next try shows whose fault it is.
 * - The commit is in doubt: the store failed during it, and it may have happened.  On PostgreSQL
 *   each commit records its number, so the thread reconnects and looks for that number.  It runs
 *   nothing else until it knows.  SQLite cannot be asked.
 *
 * Guarantees.
 * - One op's fault neither fails another op nor leaves a part of its work committed.
 * - Audit lines and news are delivered only for a transaction that is known to have committed.
 * - A client that is told "nothing was changed" can rely on that.  If the outcome of a commit stays
 *   unknown, it gets ERR_OUTCOME_UNKNOWN instead.
 * - A batch that ran out of time is tried smaller, so work that is large but possible gets done.
 * - An op that keeps failing is reported to progress.h, whatever the reason.
 * - A client's op waits a bounded time.  An op with retry_forever is never given up on here,
 *   unless it was offloaded, in which case store.c passes it to the writer.
 */
#include "supervisord/store/batch.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "supervisord/base/advice.h"
#include "supervisord/base/log.h"
#include "supervisord/base/progress.h"
#include "supervisord/store/backend.h"
#include "supervisord/store/clock.h"
#include "supervisord/store/mailbox.h"
#include "supervisord/store/transaction.h"

/* How long an op waits for a store that is down, for a lock, and for a commit's outcome. */
#define DOWN_TIMEOUT (2 * SECOND)
#define LOCK_TIMEOUT (8 * SECOND)
#define IN_DOUBT_TIMEOUT (4 * SECOND)

#define BACKOFF_MIN_MS 4
#define BACKOFF_MAX_MS 400

/* The limits shrink after a transaction that is slow, and grow after one that is quick. */
#define SLOW_TRANSACTION (2 * SECOND)
#define QUICK_TRANSACTION 500
#define SHRINK_MAX 12
#define SHRINK_AT_TIMEOUT 3

/* Tells the loop why the store is unavailable, or with NULL that it no longer is. */
static void
report_health(struct runner *r, const char *error)
{
	if (!error && !r->reported_down)
		return;

	struct delivery *d = g_new0(struct delivery, 1);

	r->reported_down = error != NULL;
	d->has_health = true;
	d->health_error = g_strdup(error);
	mailbox_deliver(d);
}

/* Returns NULL for an op whose failure holds nothing up, such as a read. */
static const char *
activity_of(struct db *db, const struct op *op)
{
	if (op->type->activity || op->type->thread != THREAD_WRITER)
		return op->type->activity;
	return op->req ? db_printf(db, "the method %s", op->req->method) : "a change to the store";
}

/* Returns false if it repeats a failure that has been reported. */
static bool
report_failure(struct db *db, struct op *op, const char *error)
{
	const char *activity = activity_of(db, op);

	op->has_failed = true;
	return !activity || progress_failed(activity, op->posted_at, error);
}

/* An op that is retried for ever stays stuck while others of its type succeed. */
static void
report_success(struct db *db, const struct op *op)
{
	if (progress_has_failures() && (op->has_failed || !op->type->retry_forever) &&
	    activity_of(db, op))
		progress_resumed(activity_of(db, op));
}

static void
deliver_op(struct op *op)
{
	struct delivery *d = g_new0(struct delivery, 1);

	ops_push(&d->ops, op);
	mailbox_deliver(d);
}

/* Delivers the op with an error.  fmt has one %s, for cause. */
static void
fail_op(struct op *op, enum error_code code, const char *fmt, const char *cause)
{
	op_clear_outcome(op);
	fail(&op->error, code, fmt, cause);
	deliver_op(op);
}

/* The delay is partly random, so that hosts that collided once do not collide again. */
static int64_t
next_retry_delay(struct runner *r)
{
	r->backoff = CLAMP(r->backoff * 2, BACKOFF_MIN_MS, BACKOFF_MAX_MS);
	return r->backoff / 2 + g_random_int_range(0, (int)r->backoff / 2 + 1);
}

static void
retry_later(struct runner *r, struct op *op)
{
	if (g_queue_is_empty(&r->retries))
		r->retry_at = steady_now() + next_retry_delay(r);
	ops_push(&r->retries, op);
}

/* An offloaded op does time out, because failing is how it gets back to the writer. */
static bool
never_times_out(const struct op *op)
{
	return op->type->retry_forever && !op->offloaded;
}

static bool
can_wait(const struct op *op, int64_t timeout)
{
	return never_times_out(op) || steady_now() - op->posted_at < timeout;
}

static void
on_op_locked_out(struct runner *r, struct op *op)
{
	report_failure(r->db, op, "another database connection holds a lock that it needs");
	if (can_wait(op, LOCK_TIMEOUT))
		retry_later(r, op);
	else
		fail_op(op, ERR_STORE_UNAVAILABLE,
		    "another database connection holds a lock that this needs, so nothing was "
		    "changed; "
		    "to see which: %s doctor",
		    advice_ctl());
}

/* Empties ops: each is retried later, or fails. */
static void
on_store_down(struct runner *r, GQueue *ops)
{
	report_health(r, r->db->fault_message);
	for (struct op *op; (op = ops_pop(ops));) {
		/* Other transactions may go on succeeding, and hide it from report_health(). */
		if (r->db->timed_out && op->type->activity)
			report_failure(r->db, op, r->db->fault_message);
		/* A server may be back in seconds, but a file that cannot be written will not. */
		if (can_wait(op, r->db->shared ? DOWN_TIMEOUT : 0))
			retry_later(r, op);
		else
			fail_op(op, ERR_STORE_UNAVAILABLE,
			    "the store is unavailable (%s), so nothing was changed; fix that and "
			    "try again",
			    r->db->fault_message);
	}
}

/* Forgets the last transaction, and connects if the connection was lost. */
static void
prepare_connection(struct runner *r)
{
	db_reset(r->db);
	r->db->backend->connect(r->db);
	r->undelivered_news |= r->db->news;
}

/*
 * Fails the ops of a commit in doubt, except those that must learn its outcome.  A claim is one of
 * those: if it did commit, its jobs are running in the store, and only this op knows which.
 */
static void
fail_with_unknown_outcome(struct runner *r, GQueue *ops)
{
	for (GList *l = ops->head, *next; l; l = next) {
		struct op *op = l->data;

		next = l->next;
		if (never_times_out(op) || op->type->rank == RANK_CLAIM)
			continue;
		g_queue_unlink(ops, l);
		fail_op(op, ERR_OUTCOME_UNKNOWN,
		    "the store failed during the commit (%s), so this may or may not have been "
		    "done; look before you repeat it",
		    r->db->fault_message);
	}
}

static bool
has_timed_out(const struct op *op)
{
	return op->type->rank != RANK_CLAIM && !can_wait(op, DOWN_TIMEOUT);
}

/* Ops behind a commit in doubt may wait for the whole outage, so their timeouts are kept here. */
static void
fail_timed_out_ops(struct runner *r)
{
	GQueue timed_out = G_QUEUE_INIT;

	ops_move_matching(&timed_out, &r->retries, has_timed_out);
	mailbox_withdraw_ops(r->db->thread, has_timed_out, &timed_out);
	on_store_down(r, &timed_out);
}

/*
 * Asks the store whether the commit happened, until it can tell.  If it did not, this returns false
 * and leaves ops to be run again.  If the store never tells, this returns false and empties ops.
 */
static bool
resolve_commit_in_doubt(struct runner *r, GQueue *ops)
{
	struct db *db = r->db;
	int64_t since = steady_now();

	while (db->shared) {
		prepare_connection(r);
		if (!db->fault)
			db->backend->begin(db);

		bool committed = !db->fault && db->backend->last_commit_happened(db);
		bool known = !db->fault;

		db->backend->rollback(db);
		if (known)
			return committed;
		fail_timed_out_ops(r);
		if (steady_now() - since > IN_DOUBT_TIMEOUT)
			fail_with_unknown_outcome(r, ops);
		if (!mailbox_sleep(next_retry_delay(r)))
			break;
	}
	report_health(r, db->fault_message);
	fail_with_unknown_outcome(r, ops);
	on_store_down(r, ops);
	return false;
}

/* Delivers the ops in d, apart from those that asked to be tried again. */
static void
on_committed(struct runner *r, GQueue *ops, struct delivery *d)
{
	/* On a full disk a transaction that writes nothing still commits. */
	if (r->db->commit_shows_health)
		report_health(r, NULL);
	d->news |= r->undelivered_news;
	r->undelivered_news = 0;
	if (r->db->thread == THREAD_WRITER)
		store_clock_commit();
	for (struct op *op; (op = ops_pop(ops));) {
		if (op->busy) {
			on_op_locked_out(r, op);
			continue;
		}
		report_success(r->db, op);
		ops_push(&d->ops, op);
	}
	if (g_queue_is_empty(&r->retries))
		r->backoff = 0;
	mailbox_deliver(d);
}

/* Follows a commit that succeeded or is in doubt. */
static void
on_commit_sent(struct runner *r, GQueue *ops)
{
	struct db *db = r->db;
	bool in_doubt = db->fault == FAULT_IN_DOUBT;
	struct delivery *d = g_new0(struct delivery, 1);

	/* They are saved now, because resolving a doubt resets the db. */
	d->audit = g_steal_pointer(&db->audit);
	d->news = db->news;
	d->has_ready_jobs = db->most_urgent < INT64_MAX;
	d->most_urgent = db->most_urgent;
	db->backend->rollback(db);
	if (!in_doubt || resolve_commit_in_doubt(r, ops)) {
		on_committed(r, ops, d);
		return;
	}
	audit_lines_free(d->audit);
	g_free(d);
	/* A statement sent along with the commit may be what failed, and it would do so again. */
	db->never_defer = true;
}

/* Takes the op that caused the fault out of the batch, or splits its group in order to find it. */
static void
remove_culprit(struct runner *r, GQueue *ops, struct op_group g)
{
	struct op *op = g.first->data;
	struct db *db = r->db;

	if (g.n > 1 || (op->type->run_many && !op->isolated)) {
		for (GList *l = g.first; g.n-- > 0; l = l->next)
			((struct op *)l->data)->isolated = true;
		return;
	}
	g_queue_unlink(ops, g.first);
	if (db->fault == FAULT_BUSY) {
		on_op_locked_out(r, op);
	} else if (db->fault == FAULT_ABORTED) {
		deliver_op(op);
	} else if (op->type->retry_forever) {
		if (report_failure(db, op, db->fault_message))
			log_warn("the store refused a change, which will be tried again: %s",
			    db->fault_message);
		retry_later(r, op);
	} else {
		if (report_failure(db, op, db->fault_message))
			log_warn("the store refused a request: %s", db->fault_message);
		fail_op(op, ERR_INTERNAL, "the store refused the request: %s", db->fault_message);
	}
}

/* The begin, the tally or the commit was refused.  A batch that writes less may still succeed. */
static void
on_batch_refused(struct runner *r, GQueue *ops)
{
	for (GList *l = ops->head; l; l = l->next)
		report_failure(r->db, l->data, r->db->fault_message);
	on_store_down(r, ops);
}

static void
adjust_limits(struct db *db, const GQueue *ops)
{
	int64_t took = steady_now() - db->began_at;
	bool was_full = db->was_limited || ops->length > 1;

	if (db->timed_out)
		db->shrink += SHRINK_AT_TIMEOUT;
	else if (db->was_limited && took > SLOW_TRANSACTION)
		db->shrink++;
	else if (!db->fault && was_full && took < QUICK_TRANSACTION)
		db->shrink--;
	db->shrink = db->writable ? CLAMP(db->shrink, 0, SHRINK_MAX) : 0;
	db->was_limited = false;
}

/* Runs the batch once.  The ops that are left in it afterwards must be run again. */
static void
try_batch(struct runner *r, GQueue *ops)
{
	struct db *db = r->db;

	prepare_connection(r);
	if (db->fault)
		db->fault = FAULT_DOWN; /* even a refused connection is no op's fault */

	struct op_group failed = transaction_run(db, ops);
	enum fault fault = db->fault;

	adjust_limits(db, ops);

	if (fault == FAULT_NONE || fault == FAULT_IN_DOUBT) {
		on_commit_sent(r, ops);
		return;
	}
	db->backend->rollback(db);
	if (fault != FAULT_DOWN && db->fault_was_deferred)
		db->never_defer = true;
	else if (fault != FAULT_DOWN && failed.n > 0)
		remove_culprit(r, ops, failed);
	else if (fault == FAULT_BUSY)
		for (struct op *op; (op = ops_pop(ops));)
			on_op_locked_out(r, op);
	else if (fault == FAULT_REFUSED)
		on_batch_refused(r, ops);
	else
		on_store_down(r, ops);
}

void
batch_run(struct runner *r, GQueue *ops)
{
	ASSERT_STORE_THREAD();
	while (!g_queue_is_empty(ops)) {
		r->db->busy_since = steady_now();
		try_batch(r, ops);
	}
	r->db->busy_since = 0;
	r->db->never_defer = false;
	db_reset(r->db);
}
