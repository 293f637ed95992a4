#include "supervisord/declared/declared.h"

#include "lib/base/timer.h"
#include "supervisord/base/log.h"
#include "supervisord/base/single_flight.h"
#include "supervisord/base/state.h"
#include "supervisord/config/config.h"
#include "supervisord/declared/sync.h"
#include "supervisord/dispatch/lease.h"
#include "supervisord/dispatch/queue.h"
#include "supervisord/jobs/task_defaults.h"
#include "supervisord/store/store.h"

#define PATIENCE (5 * SECOND) /* of those who wait */
#define PATIENCE_IF_AWAY 200

struct waiter {
	declared_fn *done;
	void *arg;
};

static struct {
	struct single_flight sync, task_read;
	bool behind;	/* the last pass failed */
	guint sections; /* that it had to store */
	GArray *waiters;
	GPtrArray *warnings; /* for the waiters */
	struct event *timer; /* ends their wait; NULL once this is closed */
} declared;

static void
answer_waiters(void)
{
	evtimer_del(declared.timer);
	supervisor.storing_file = false;
	for (guint i = 0; i < declared.waiters->len; i++) {
		const struct waiter *w = &g_array_index(declared.waiters, struct waiter, i);

		w->done(declared.warnings, w->arg);
	}
	g_array_set_size(declared.waiters, 0);
	g_ptr_array_set_size(declared.warnings, 0);
}

static void
warn(const char *message)
{
	log_warn("%s", message);
	if (declared.waiters->len > 0)
		g_ptr_array_add(declared.warnings, g_strdup(message));
}

static void
warn_not_stored(const char *cause)
{
	g_autofree char *message = g_strconcat(
	    "the file's schedules, queues and shared tasks take effect once the store has them: ",
	    cause, NULL);

	if (declared.sections > 0)
		warn(message);
}

static void
on_timer(evutil_socket_t fd, short what, void *arg)
{
	if (declared.sync.in_flight)
		warn_not_stored(store_error() ? store_error() : "it is still at work");
	answer_waiters();
}

static void start_sync(void);

static void
on_synced(const struct sync_outcome *outcome)
{
	bool again = single_flight_end(&declared.sync);

	if (!declared.timer)
		return;
	for (guint i = 0; i < outcome->warnings->len; i++)
		warn(outcome->warnings->pdata[i]);
	declared.behind = outcome->error != NULL;
	if (outcome->error) {
		if (declared.waiters->len > 0)
			warn_not_stored(outcome->error->message);
		answer_waiters();
	} else if (again) {
		start_sync();
	} else if (outcome->shared_tasks_changed && lease_has_other_hosts()) {
		/* After this long, no host can still be using the old defaults. */
		timer_set(declared.timer, SHARED_TASKS_MAX_AGE);
	} else {
		answer_waiters();
	}
}

static void
start_sync(void)
{
	if (supervisor.phase == PHASE_SERVING && single_flight_begin(&declared.sync))
		declared.sections = sync_start(current_config.parsed, on_synced);
}

void
declared_update(declared_fn *done, void *arg)
{
	struct waiter waiter = { done, arg };

	ASSERT_LOOP_THREAD();
	g_array_append_val(declared.waiters, waiter);
	supervisor.storing_file = true;
	timer_set(declared.timer, store_error() ? PATIENCE_IF_AWAY : PATIENCE);
	start_sync();
}

static void
task_read_run(struct db *db, struct op *op)
{
	shared_tasks_read(db);
}

static void read_shared_tasks(void);

static void
task_read_done(struct op *op)
{
	if (single_flight_end(&declared.task_read) && !op->error)
		read_shared_tasks();
}

/* Reading ahead of the submits saves them from doing it. */
static void
read_shared_tasks(void)
{
	static const struct op_type type = { THREAD_READER, task_read_run, .done = task_read_done };

	if (declared.timer && store_is_shared() && single_flight_begin(&declared.task_read))
		op_post_new(&type, NULL);
}

/* While the store was away it may have been restored, or this host's schedules removed. */
static void
on_news(unsigned news)
{
	if (news & NEWS_CONNECTED)
		start_sync();
	if (news & NEWS_SCHEDULES)
		read_shared_tasks();
}

static void
on_tick(void)
{
	if (declared.behind && !declared.sync.in_flight && !store_error())
		start_sync();
	if (!store_error())
		read_shared_tasks();
}

void
declared_start(void)
{
	declared.waiters = g_array_new(false, false, sizeof(struct waiter));
	declared.warnings = g_ptr_array_new_with_free_func(g_free);
	declared.timer = evtimer_new(supervisor.base, on_timer, NULL);
	queue_watch(&(struct queue_watcher){ on_news, on_tick });
}

void
declared_close(void)
{
	answer_waiters();
	g_clear_pointer(&declared.timer, event_free);
	g_array_unref(declared.waiters);
	g_ptr_array_unref(declared.warnings);
}
