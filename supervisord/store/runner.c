#include <pthread.h>
#include <signal.h>

#include "lib/base/clock.h"
#include "supervisord/base/log.h"
#include "supervisord/store/batch.h"
#include "supervisord/store/mailbox.h"
#include "supervisord/store/runner.h"

static const char *const thread_names[STORE_THREADS] = {
	[THREAD_WRITER] = "store-writer",
	[THREAD_READER] = "store-reader",
	[THREAD_HEARTBEAT] = "store-heartbeat",
	[THREAD_RESULTS] = "store-results",
	[THREAD_BACKUP] = "store-backup",
};

static struct runner runners[STORE_THREADS];
static GThread *threads[STORE_THREADS]; /* NULL until a thread's first op */

static bool
is_long_running(const struct op *op)
{
	return op->type->long_running != NULL;
}

/* Runs the next batch, and returns false if there was none. */
static bool
run_next_batch(struct runner *r)
{
	GQueue batch = G_QUEUE_INIT;

	/* Reads run one at a time, so that a slow one does not hold back a quick one's answer. */
	mailbox_take_batch(&batch, r->db->writable ? MAX(BATCH_MAX >> r->db->shrink, 1) : 1,
	    db_byte_limit(r->db), steady_now() >= r->retry_at ? &r->retries : NULL);

	bool found = batch.length > 0;
	GQueue long_running = G_QUEUE_INIT;

	ops_move_matching(&long_running, &batch, is_long_running);
	batch_run(r, &batch);
	for (struct op *op; (op = ops_pop(&long_running));) {
		r->db->long_running = op->type->long_running;
		ops_push(&batch, op);
		batch_run(r, &batch);
		r->db->long_running = NULL;
	}
	return found;
}

static void
forward_remote_news(struct db *db)
{
	struct delivery d = { .news = db->shared ? db->backend->read_news(db) : 0,
		.news_is_remote = true };

	if (d.news)
		mailbox_deliver(g_memdup2(&d, sizeof d));
}

/* Waits for new ops, remote news or the time to retry.  Returns false if the thread should stop. */
static bool
wait_for_work(struct runner *r)
{
	return mailbox_wait(r->db->shared ? r->db->backend->news_fd(r->db) : -1,
	    g_queue_is_empty(&r->retries) ? -1 : (int)MAX(r->retry_at - steady_now(), 0));
}

/* The db belongs to the loop before this starts and after it returns. */
static void *
thread_main(void *arg)
{
	struct runner *r = arg;
	bool worked;

	current_thread = (int)r->db->thread;
	r->db->owner = current_thread;
	do {
		worked = run_next_batch(r);
		forward_remote_news(r->db);
	} while (worked ? !mailbox_stop_requested() : wait_for_work(r));
	r->db->owner = THREAD_LOOP;
	return NULL;
}

enum fault
runners_open(
    const struct backend *backend, const struct store_location *location, const char **message)
{
	ASSERT_LOOP_THREAD();

	struct runner *writer = &runners[THREAD_WRITER];

	for (enum store_thread t = 0; t < STORE_THREADS; t++)
		runners[t] = (struct runner){ db_new(backend, location, t) };
	backend->connect(writer->db);
	writer->reported_down = writer->db->fault != FAULT_NONE;
	*message = writer->db->fault_message;
	return writer->db->fault;
}

bool
runner_start(enum store_thread thread)
{
	sigset_t all, old;

	ASSERT_LOOP_THREAD();
	if (threads[thread])
		return true;

	/* The new thread inherits the mask, so that only the loop receives signals. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	threads[thread] =
	    g_thread_try_new(thread_names[thread], thread_main, &runners[thread], NULL);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	if (!threads[thread])
		log_warn("cannot start a thread for the store; raise ulimit -u");
	return threads[thread] != NULL;
}

int64_t
runner_busy_for(enum store_thread thread, const char **statement)
{
	int64_t since = runners[thread].db->busy_since;

	*statement = runners[thread].db->statement;
	return since ? steady_now() - since : 0;
}

const char *
runner_long_running(enum store_thread thread)
{
	return runners[thread].db->long_running;
}

void
runners_stop(void)
{
	ASSERT_LOOP_THREAD();
	mailbox_request_stop();
	for (enum store_thread t = 0; t < STORE_THREADS; t++) {
		if (threads[t])
			g_thread_join(g_steal_pointer(&threads[t]));
		mailbox_send_ops(t, &runners[t].retries);
	}
}

void
runners_close(void)
{
	ASSERT_LOOP_THREAD();
	/* The writer goes last, because on SQLite the last connection to close checkpoints. */
	for (int t = STORE_THREADS - 1; t >= THREAD_WRITER; t--)
		db_free(runners[t].db);
}
