#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "supervisord/store/mailbox.h"

/* How many cheap ops one op with statements of its own counts for. */
#define COSTLY_OP_WEIGHT 20

struct box {
	GQueue items; /* under the mutex */
	int wakeup_fd;
};

/* Not a GMutex, which ThreadSanitizer cannot see. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct box inboxes[STORE_THREADS], outbox;
static int stop_fd;
static bool stop_requested;

static int
wakeup_new(void)
{
	return eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
}

static void
wakeup_clear(int fd)
{
	eventfd_t count;

	eventfd_read(fd, &count);
}

void
mailbox_open(void)
{
	stop_fd = wakeup_new();
	outbox.wakeup_fd = wakeup_new();
	for (int i = 0; i < STORE_THREADS; i++)
		inboxes[i].wakeup_fd = wakeup_new();
}

void
mailbox_close(void)
{
	for (int i = 0; i < STORE_THREADS; i++)
		close(inboxes[i].wakeup_fd);
	close(outbox.wakeup_fd);
	close(stop_fd);
}

void
mailbox_send_ops(enum store_thread thread, GQueue *ops)
{
	ASSERT_LOOP_THREAD();
	pthread_mutex_lock(&mutex);
	ops_move_all(&inboxes[thread].items, ops);
	pthread_mutex_unlock(&mutex);
	eventfd_write(inboxes[thread].wakeup_fd, 1);
}

int
mailbox_delivery_fd(void)
{
	return outbox.wakeup_fd;
}

GQueue
mailbox_take_deliveries(void)
{
	ASSERT_LOOP_THREAD();
	wakeup_clear(outbox.wakeup_fd);
	pthread_mutex_lock(&mutex);

	GQueue deliveries = outbox.items;

	g_queue_init(&outbox.items);
	pthread_mutex_unlock(&mutex);
	return deliveries;
}

void
mailbox_request_stop(void)
{
	__atomic_store_n(&stop_requested, true, __ATOMIC_RELAXED);
	eventfd_write(stop_fd, 1);
}

int
mailbox_stop_fd(void)
{
	return stop_fd;
}

bool
mailbox_stop_requested(void)
{
	return __atomic_load_n(&stop_requested, __ATOMIC_RELAXED);
}

void
mailbox_withdraw_ops(enum store_thread thread, op_filter *matches, GQueue *ops)
{
	pthread_mutex_lock(&mutex);
	if (matches)
		ops_move_matching(ops, &inboxes[thread].items, matches);
	else
		ops_move_all(ops, &inboxes[thread].items);
	pthread_mutex_unlock(&mutex);
}

void
mailbox_take_batch(GQueue *batch, int max, int64_t max_bytes, GQueue *retries)
{
	ASSERT_STORE_THREAD();

	GQueue *inbox = &inboxes[current_thread].items;
	GQueue by_rank[RANK_CLAIM - RANK_RESULT + 1] = { 0 };

	pthread_mutex_lock(&mutex);
	if (retries) {
		ops_move_all(retries, inbox);
		ops_move_all(inbox, retries);
	}
	for (struct op *op; max > 0 && max_bytes > 0 && (op = ops_pop(inbox));) {
		max -= op->cheap ? 1 : COSTLY_OP_WEIGHT;
		max_bytes -= op->req ? (int64_t)op->req->size : 0;
		ops_push(&by_rank[op->type->rank - RANK_RESULT], op);
	}
	pthread_mutex_unlock(&mutex);
	for (size_t i = 0; i < G_N_ELEMENTS(by_rank); i++)
		ops_move_all(batch, &by_rank[i]);
}

void
mailbox_deliver(struct delivery *d)
{
	ASSERT_STORE_THREAD();
	d->thread = current_thread;
	pthread_mutex_lock(&mutex);
	g_queue_push_tail(&outbox.items, d);
	pthread_mutex_unlock(&mutex);
	eventfd_write(outbox.wakeup_fd, 1);
}

bool
mailbox_wait(int other_fd, int timeout_ms)
{
	ASSERT_STORE_THREAD();

	struct pollfd fds[] = { { stop_fd, POLLIN }, { inboxes[current_thread].wakeup_fd, POLLIN },
		{ other_fd, POLLIN } };

	poll(fds, G_N_ELEMENTS(fds), timeout_ms);
	if (fds[1].revents)
		wakeup_clear(fds[1].fd);
	return !fds[0].revents;
}

bool
mailbox_sleep(int64_t ms)
{
	ASSERT_STORE_THREAD();
	return poll(&(struct pollfd){ stop_fd, POLLIN }, 1, (int)ms) <= 0;
}
