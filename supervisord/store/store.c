/*
 * The loop's side of the store.
 *
 * Design.  The loop must never block, so all database work is done as ops on the store threads
 * (runner.c).  op_post() only stages an op.  When the loop has handled the events that were ready,
 * on_flush() sends all staged ops to their threads at once (mailbox.c).  The writer runs whatever
 * has arrived as one transaction (batch.c), so many ops share one disk flush, and the busier it is
 * the larger its batches grow.  on_deliveries() then gets the ops back.
 *
 * Offloading.  One PostgreSQL connection uses one core of the server.  So when a flush holds many
 * ops that allow it (results of jobs that succeeded), they go to THREAD_RESULTS, which has a
 * connection of its own, while the writer claims the next jobs.  This is only for speed: an op that
 * fails there is posted again to the writer, and offloading is then suspended for a while.
 *
 * While jobs are being claimed ahead, no slot waits for those results, so they stay staged until
 * the next claim and share its commit.
 *
 * Guarantees.
 * - Every posted op comes back exactly once, even if the store is closed first.
 * - An op comes back without an error only after its transaction has committed.
 * - A transaction's audit lines are written before any of its ops is answered, and its news is
 *   passed on after they all are.
 * - A thread runs ops of one rank in the order in which they were posted, except that an op that
 *   must be retried lets later ones pass.  There is no order between threads.
 */
#include "supervisord/store/store.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "supervisord/base/log.h"
#include "supervisord/store/mailbox.h"
#include "supervisord/store/postgres/postgres.h"
#include "supervisord/store/runner.h"
#include "supervisord/store/sqlite/sqlite.h"

#define OFFLOAD_MIN_OPS 50 /* fewer are not worth a commit of their own */
#define OFFLOAD_SUSPENSION (30 * SECOND)
#define HUNG_AFTER (5 * SECOND)

static struct {
	const struct backend *backend;
	struct store_location location;
	const struct store_hooks *hooks;
	struct event *flush_event, *delivery_event;

	GQueue staged[STORE_THREADS];	    /* posted, and not yet sent to the thread */
	char *health_errors[STORE_THREADS]; /* what each thread last reported; NULL if it is well */

	bool writer_is_needed; /* one of its staged ops is more than a plain success */

	char *hang; /* set while SQLite's writer has been in one transaction for too long */

	/* Ops on their way: all, the writer's among them, and the offloaded among those. */
	size_t posted, writing, offloaded;
	uint64_t write_count;
	int64_t offload_resumes_at; /* steady */
} store;

void *
op_new(const struct op_type *type, size_t size, struct request *req)
{
	ASSERT_LOOP_THREAD();

	struct op *op = g_malloc0(size);

	op->type = type;
	op->req = req;
	op->link.data = op;
	return op;
}

void
op_post(struct op *op)
{
	ASSERT_LOOP_THREAD();
	op->posted = true;
	op->posted_at = steady_now();
	op->isolated = op->offloaded = op->has_failed = false;
	store.posted++;
	store.writing += op->type->thread == THREAD_WRITER;
	store.write_count += op->type->thread == THREAD_WRITER;
	store.writer_is_needed |= op->type->thread == THREAD_WRITER && !op->may_offload;
	ops_push(&store.staged[op->type->thread], op);
	store_flush_soon();
}

void
op_post_new(const struct op_type *type, struct request *req)
{
	op_post(op_new(type, sizeof(struct op), req));
}

void
op_hold(struct op *op)
{
	ASSERT_LOOP_THREAD();
	op->posted = true;
}

void
op_finish(struct op *op)
{
	ASSERT_LOOP_THREAD();
	if (op->type->clear)
		op->type->clear(op);
	if (op->req)
		op->req->answer(
		    op->req, op->error ? NULL : g_steal_pointer(&op->result), op->error);
	json_decref(op->result);
	g_clear_error(&op->error);
	g_free(op);
}

static void
suspend_offloading(void)
{
	store.offload_resumes_at = steady_now() + OFFLOAD_SUSPENSION;
}

/* Handles an op that has come back from a thread, and frees it unless it is posted or held. */
static void
on_op_returned(struct op *op, enum store_thread thread)
{
	op->posted = false;
	store.posted--;
	store.writing -= op->type->thread == THREAD_WRITER;
	store.offloaded -= thread == THREAD_RESULTS;
	if (thread == THREAD_RESULTS && op->error) {
		suspend_offloading();
		op->may_offload = false;
		op_post(op);
	} else if (op->type->done) {
		op->type->done(op);
	}
	if (!op->posted)
		op_finish(op);
}

static void
log_if_health_changed(bool was_up)
{
	if (was_up == !store_error())
		return;
	if (was_up)
		log_warn("the store is unavailable: %s", store_error());
	else
		log_info("the store is back");
	audit(AUDIT_SUPERVISOR, was_up ? "health_error" : "store_recovered", NULL,
	    A_FIELDS(A_STR("reason", was_up ? "store_unavailable" : NULL),
		A_STR("error", store_error())));
}

/* Records what a thread reports. */
static void
update_health(enum store_thread thread, const char *error)
{
	bool was_up = !store_error();

	if (thread == THREAD_RESULTS && error && !store.health_errors[thread])
		log_warn(
		    "the store's connection for results failed, which costs only speed: %s", error);
	g_free(store.health_errors[thread]);
	store.health_errors[thread] = g_strdup(error);
	log_if_health_changed(was_up);
}

static void
set_hang(char *hang)
{
	bool was_up = !store_error();

	g_free(store.hang);
	store.hang = hang;
	log_if_health_changed(was_up);
}

static bool
has_waited_too_long(const struct op *op)
{
	return op->req && !op->type->retry_forever && steady_now() - op->posted_at > 2 * SECOND;
}

/* Fails the requests that have waited too long for a writer that is held up for this reason. */
static void
fail_waiting_requests(const char *reason)
{
	GQueue waiting = G_QUEUE_INIT;

	mailbox_withdraw_ops(THREAD_WRITER, has_waited_too_long, &waiting);
	for (struct op *op; (op = ops_pop(&waiting));) {
		op_clear_outcome(op);
		fail(&op->error, ERR_STORE_UNAVAILABLE,
		    "the store is unavailable (%s), so nothing was changed", reason);
		on_op_returned(op, THREAD_WRITER);
	}
}

/* PostgreSQL's calls have deadlines, but nothing can interrupt a call to a disk that hangs. */
void
store_check_for_hang(void)
{
	const char *statement;
	int64_t busy = runner_busy_for(THREAD_WRITER, &statement);
	const char *long_running = store_long_write();

	ASSERT_LOOP_THREAD();
	if (long_running) {
		g_autofree char *reason = g_strconcat(long_running, " is under way", NULL);

		fail_waiting_requests(reason);
	}
	if (long_running || store_is_shared() || busy < HUNG_AFTER)
		return;
	set_hang(g_strdup_printf("the disk that holds %s has not finished %s for %s; look for a "
				 "failing or overloaded disk with: dmesg | tail",
	    store.location.dir, g_strcmp0(statement, "commit") == 0 ? "a flush" : "a transaction",
	    duration_text(busy / SECOND * SECOND).s));
	fail_waiting_requests(store.hang);
}

static void
on_deliveries(evutil_socket_t fd, short what, void *arg)
{
	GQueue deliveries = mailbox_take_deliveries();

	for (struct delivery *d; (d = g_queue_pop_head(&deliveries)); g_free(d)) {
		if (d->has_health)
			update_health(d->thread, d->health_error);
		if (d->thread == THREAD_WRITER && store.hang)
			set_hang(NULL);
		/* If a file cannot be read, an idle writer should find out whether it can write. */
		if (d->health_error && d->thread != THREAD_WRITER && !store_is_shared())
			d->news |= NEWS_HOUSEKEEPING;
		/* The audit log comes first, so that a client that is answered finds its line. */
		if (d->audit) {
			audit_write(d->audit);
			audit_lines_free(d->audit);
		}
		for (struct op *op; (op = ops_pop(&d->ops));)
			on_op_returned(op, d->thread);
		if (!mailbox_stop_requested() && d->has_ready_jobs)
			store.hooks->jobs_ready(d->most_urgent);
		if (!mailbox_stop_requested())
			store.hooks->news(d->news, !d->news_is_remote);
		g_free(d->health_error);
	}
}

static bool
may_offload(const struct op *op)
{
	return op->may_offload;
}

/*
 * Moves staged results from the writer to THREAD_RESULTS, if there are enough of them.  When that
 * thread is a full batch behind, the writer keeps them, so that it cannot claim jobs faster than
 * their results are stored.
 */
static void
offload_results(void)
{
	GQueue *staged = &store.staged[THREAD_WRITER];
	size_t n = 0;

	if (!store_is_shared() || store.offloaded >= BATCH_MAX)
		return;
	for (const GList *l = staged->head; l; l = l->next)
		n += may_offload(l->data);
	if (n < OFFLOAD_MIN_OPS || steady_now() < store.offload_resumes_at)
		return;
	if (!runner_start(THREAD_RESULTS)) {
		suspend_offloading();
		return;
	}
	for (const GList *l = staged->head; l; l = l->next)
		((struct op *)l->data)->offloaded = may_offload(l->data);
	ops_move_matching(&store.staged[THREAD_RESULTS], staged, may_offload);
	store.offloaded += n;
}

static void
on_flush(evutil_socket_t fd, short what, void *arg)
{
	bool writer_waits = store.hooks->flushing() && !store.writer_is_needed;

	store.writer_is_needed = false;
	if (!writer_waits)
		offload_results();
	for (enum store_thread t = 0; t < STORE_THREADS; t++) {
		if (g_queue_is_empty(&store.staged[t]) || (t == THREAD_WRITER && writer_waits))
			continue;
		mailbox_send_ops(t, &store.staged[t]);
		runner_start(t);
	}
}

struct event_base *
store_loop(void)
{
	return event_get_base(store.delivery_event);
}

void
store_flush_soon(void)
{
	ASSERT_LOOP_THREAD();
	if (store.flush_event)
		event_active(store.flush_event, EV_TIMEOUT, 0);
}

bool
store_check_url(const char *url, GError **err)
{
	return postgres_check_url(url, err);
}

bool
store_open(struct event_base *base, const char *dir, const char *url, const char *node,
    const struct store_hooks *hooks, GError **err)
{
	const char *message;

	ASSERT_LOOP_THREAD();
	mailbox_open();
	store.backend = url ? &postgres_backend : &sqlite_backend;
	store.location = (struct store_location){ g_strdup(dir), g_strdup(url), g_strdup(node),
		mailbox_stop_fd() };
	store.hooks = hooks;
	store.flush_event = event_new(base, -1, 0, on_flush, NULL);
	store.delivery_event =
	    event_new(base, mailbox_delivery_fd(), EV_READ | EV_PERSIST, on_deliveries, NULL);
	event_add(store.delivery_event, NULL);
	if (runners_open(store.backend, &store.location, &message) == FAULT_REFUSED) {
		fail(err, ERR_STORE_UNAVAILABLE, "%s", message);
		store_close();
		return false;
	}
	update_health(THREAD_WRITER, message);
	return true;
}

/* Fails the ops that wait for a thread that has stopped.  Returns whether there were any. */
static bool
fail_pending_ops(enum store_thread thread)
{
	GQueue ops = G_QUEUE_INIT;

	mailbox_withdraw_ops(thread, NULL, &ops);
	ops_move_all(&ops, &store.staged[thread]);
	if (g_queue_is_empty(&ops))
		return false;
	for (struct op *op; (op = ops_pop(&ops));) {
		g_clear_error(&op->error);
		fail(&op->error, ERR_STORE_UNAVAILABLE,
		    "the supervisor is stopping; try again when it is back");
		on_op_returned(op, thread);
	}
	return true;
}

void
store_close(void)
{
	ASSERT_LOOP_THREAD();
	runners_stop();
	g_clear_pointer(&store.flush_event, event_free);
	on_deliveries(-1, EV_READ, NULL);
	/* A failed op's done function may post another, to any thread, so start over after each. */
	for (int t = 0; t < STORE_THREADS;)
		t = fail_pending_ops(t) ? 0 : t + 1;
	runners_close();
	for (int t = 0; t < STORE_THREADS; t++)
		g_clear_pointer(&store.health_errors[t], g_free);
	g_clear_pointer(&store.hang, g_free);
	event_free(store.delivery_event);
	mailbox_close();
	g_free(store.location.dir);
	g_free(store.location.url);
	g_free(store.location.node);
}

bool
store_busy(void)
{
	ASSERT_LOOP_THREAD();
	return store.posted > 0;
}

uint64_t
store_write_count(void)
{
	return store.write_count;
}

const char *
store_long_write(void)
{
	return runner_long_running(THREAD_WRITER);
}

bool
store_writing(void)
{
	ASSERT_LOOP_THREAD();
	return store.writing > 0;
}

/* The reader's report is ignored: it runs too rarely for its last one to be current. */
const char *
store_error(void)
{
	ASSERT_LOOP_THREAD();

	const char *writer = store.hang ? store.hang : store.health_errors[THREAD_WRITER];

	return writer || !store_is_shared() ? writer : store.health_errors[THREAD_HEARTBEAT];
}

bool
store_is_shared(void)
{
	return store.backend == &postgres_backend;
}

const char *
store_kind(void)
{
	return store_is_shared() ? "postgresql" : "sqlite";
}
