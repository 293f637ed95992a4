/*
 * A call waits in one queue until it may run.  It then gets a new thread, or that of a call which
 * has just ended.  Nothing can interrupt a hung call, so its thread is simply left to it.
 *
 * Guarantees:
 *  - One key holds at most one thread, and one type at most THREADS_PER_TYPE.  So a hung path
 *    delays only calls on that path, and however many hang, other types of call go on.
 *  - A call with a time limit is answered by then, whether it hangs or never got a thread.
 *  - No thread is ever joined, so a stop or a restart does not wait for one.
 */
#include "supervisord/base/blocking.h"

#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <time.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/timer.h"
#include "supervisord/base/thread.h"

#define THREADS_PER_TYPE 64

enum call_state {
	CALL_WAITING,
	CALL_RUNNING,
	CALL_OVER
};

struct blocking {
	const struct blocking_type *type;
	char *key;
	void *arg;
	int64_t began_at, time_limit;

	/* Under the mutex. */
	enum call_state state;
	GList link;	/* in the queue that the state names */
	GError *error;	/* why it is over without having run */
	bool abandoned; /* the caller no longer waits, so the thread frees it */

	/* Only for blocking_call(). */
	struct event *timer;
	GList unanswered_link;
};

/* Not a GMutex, which ThreadSanitizer cannot see. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t call_ended = PTHREAD_COND_INITIALIZER;
static GQueue queues[CALL_OVER + 1]; /* by state */
static int wakeup_fd = -1;	     /* never closed, since a thread may outlive the loop */

/* These belong to the loop. */
static struct event_base *loop;
static struct event *wakeup;
static GQueue unanswered;

static void
call_free(struct blocking *c)
{
	if (c->type->free)
		c->type->free(c->arg);
	g_clear_error(&c->error);
	g_free(c->key);
	g_free(c);
}

static void
set_state(struct blocking *c, enum call_state state)
{
	g_queue_unlink(&queues[c->state], &c->link);
	c->state = state;
	g_queue_push_tail_link(&queues[state], &c->link);
	if (state == CALL_OVER) {
		pthread_cond_broadcast(&call_ended);
		eventfd_write(wakeup_fd, 1);
	}
}

/* Returns whether c may run now.  *ahead is the running call with its key, if there is one. */
static bool
may_run(const struct blocking *c, const struct blocking **ahead)
{
	int threads = 0;

	*ahead = NULL;
	for (const GList *l = queues[CALL_RUNNING].head; l; l = l->next) {
		const struct blocking *other = l->data;

		threads += other->type == c->type;
		if (other->type == c->type && g_str_equal(other->key, c->key))
			*ahead = other;
	}
	return !*ahead && threads < THREADS_PER_TYPE;
}

static struct blocking *
take_next(const struct blocking_type *type)
{
	const struct blocking *ahead;

	for (GList *l = queues[CALL_WAITING].head; l; l = l->next) {
		struct blocking *c = l->data;

		if (c->type == type && may_run(c, &ahead)) {
			set_state(c, CALL_RUNNING);
			return c;
		}
	}
	return NULL;
}

static void *
thread_main(void *arg)
{
	current_thread = THREAD_BLOCKING;
	for (struct blocking *c = arg, *next; c; c = next) {
		c->type->run(c->arg);
		pthread_mutex_lock(&mutex);

		bool abandoned = c->abandoned;

		if (abandoned)
			g_queue_unlink(&queues[CALL_RUNNING], &c->link);
		else
			set_state(c, CALL_OVER);
		next = take_next(c->type);
		pthread_mutex_unlock(&mutex);
		if (abandoned)
			call_free(c);
	}
	return NULL;
}

static bool
start_thread(struct blocking *c)
{
	sigset_t all, old;
	pthread_t thread;

	/* The new thread inherits the mask, so that only the loop receives signals. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);

	bool started = pthread_create(&thread, NULL, thread_main, c) == 0;

	pthread_sigmask(SIG_SETMASK, &old, NULL);
	if (started)
		pthread_detach(thread);
	return started;
}

static GError *
timeout_error(int64_t waited)
{
	return g_error_new(DROVER_ERROR, ERR_TIMEOUT, "no answer for %s",
	    duration_text(waited < SECOND ? waited : waited / SECOND * SECOND).s);
}

static struct blocking *
call_new(const struct blocking_type *type, const char *key, int64_t time_limit, void *arg)
{
	struct blocking *c = g_new(struct blocking, 1);

	*c = (struct blocking){ type, g_strdup(key), arg, steady_now(), time_limit, .link = { c },
		.unanswered_link = { c } };
	return c;
}

static void
enqueue(struct blocking *c)
{
	const struct blocking *ahead;

	pthread_mutex_lock(&mutex);
	g_queue_push_tail_link(&queues[CALL_WAITING], &c->link);
	if (may_run(c, &ahead)) {
		if (!start_thread(c))
			fail(&c->error, ERR_INTERNAL, "cannot start a thread; raise ulimit -u");
		set_state(c, c->error ? CALL_OVER : CALL_RUNNING);
	} else if (ahead && ahead->abandoned && c->time_limit != NO_TIME_LIMIT &&
	    steady_now() - ahead->began_at >= c->time_limit) {
		c->error = timeout_error(steady_now() - ahead->began_at);
		set_state(c, CALL_OVER);
	}
	pthread_mutex_unlock(&mutex);
}

/* Under the mutex: why the call has no result, or NULL if it has one.  It will not start later. */
static GError *
stop_waiting(struct blocking *c)
{
	if (c->state == CALL_OVER)
		return g_steal_pointer(&c->error);
	if (c->state == CALL_WAITING)
		set_state(c, CALL_OVER);
	return timeout_error(c->time_limit);
}

void
blocking_release(struct blocking *c)
{
	pthread_mutex_lock(&mutex);

	bool running = c->abandoned = c->state == CALL_RUNNING;

	if (!running)
		g_queue_unlink(&queues[c->state], &c->link);
	pthread_mutex_unlock(&mutex);
	if (!running)
		call_free(c);
}

/* Under the mutex.  Returns false if the time, by steady_now(), has come. */
static bool
wait_for_an_end(int64_t until)
{
	struct timespec at;
	int64_t left = until - steady_now();

	if (left <= 0)
		return false;
	clock_gettime(CLOCK_REALTIME, &at);
	left += at.tv_nsec / 1000000;
	at = (struct timespec){ at.tv_sec + left / SECOND, left % SECOND * 1000000 };
	return pthread_cond_timedwait(&call_ended, &mutex, &at) == 0;
}

struct blocking *
blocking_wait(
    const struct blocking_type *type, const char *key, int64_t time_limit, void *arg, GError **err)
{
	struct blocking *c = call_new(type, key, time_limit, arg);

	enqueue(c);
	pthread_mutex_lock(&mutex);
	while (c->state != CALL_OVER && wait_for_an_end(c->began_at + time_limit))
		continue;

	GError *error = stop_waiting(c);

	pthread_mutex_unlock(&mutex);
	if (error)
		g_propagate_error(err, error);
	return c;
}

static void
answer(struct blocking *c)
{
	pthread_mutex_lock(&mutex);

	g_autoptr(GError) error = stop_waiting(c);

	pthread_mutex_unlock(&mutex);
	if (error && !wakeup) {
		g_clear_error(&error);
		fail(&error, ERR_NOT_RUNNING, "the supervisor is stopping or restarting");
	}
	g_queue_unlink(&unanswered, &c->unanswered_link);
	g_clear_pointer(&c->timer, event_free);
	c->type->done(c->arg, error);
	blocking_release(c);
}

static void
on_time_limit(evutil_socket_t fd, short what, void *arg)
{
	answer(arg);
}

/*
 * One without a timer is blocking_wait()'s, which its own thread collects, or is being answered by
 * a done() that has called blocking_await_recent().
 */
static struct blocking *
first_to_answer(void)
{
	const GList *l;

	pthread_mutex_lock(&mutex);
	for (l = queues[CALL_OVER].head; l && !((struct blocking *)l->data)->timer;)
		l = l->next;

	struct blocking *c = l ? l->data : NULL;

	pthread_mutex_unlock(&mutex);
	return c;
}

/* A done() may make another call, which must not keep the loop here, so the count is fixed. */
static void
on_wakeup(evutil_socket_t fd, short what, void *arg)
{
	struct blocking *c;
	eventfd_t count;

	eventfd_read(wakeup_fd, &count);
	for (unsigned n = unanswered.length; n > 0 && (c = first_to_answer()); n--)
		answer(c);
}

void
blocking_call(const struct blocking_type *type, const char *key, int64_t time_limit, void *arg)
{
	ASSERT_LOOP_THREAD();

	struct blocking *c = call_new(type, key, time_limit, arg);

	c->timer = evtimer_new(loop, on_time_limit, c);
	if (time_limit != NO_TIME_LIMIT)
		timer_set(c->timer, time_limit);
	g_queue_push_tail_link(&unanswered, &c->unanswered_link);
	if (wakeup) {
		enqueue(c);
		return;
	}
	pthread_mutex_lock(&mutex);
	g_queue_push_tail_link(&queues[CALL_WAITING], &c->link);
	pthread_mutex_unlock(&mutex);
}

void
blocking_await_recent(int64_t ms)
{
	ASSERT_LOOP_THREAD();
	for (int64_t until = steady_now() + ms; unanswered.tail && steady_now() < until;) {
		struct blocking *youngest = unanswered.tail->data;

		pthread_mutex_lock(&mutex);
		while (youngest->state != CALL_OVER &&
		    wait_for_an_end(MIN(youngest->began_at + ms, until)))
			continue;

		bool over = youngest->state == CALL_OVER;

		pthread_mutex_unlock(&mutex);
		on_wakeup(wakeup_fd, EV_READ, NULL);
		if (!over)
			return;
	}
}

void
blocking_init(struct event_base *base)
{
	loop = base;
	wakeup_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	wakeup = event_new(base, wakeup_fd, EV_READ | EV_PERSIST, on_wakeup, NULL);
	event_add(wakeup, NULL);
}

void
blocking_close(void)
{
	ASSERT_LOOP_THREAD();
	g_clear_pointer(&wakeup, event_free);
	while (unanswered.head)
		answer(unanswered.head->data);
}
