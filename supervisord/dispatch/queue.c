/* Starts and stops the parts of dispatch/, and passes each the news and the ticks that it needs. */
#include "supervisord/dispatch/queue.h"

#include <inttypes.h>
#include <malloc.h>

#include "lib/base/clock.h"
#include "lib/base/timer.h"
#include "supervisord/base/log.h"
#include "supervisord/dispatch/attempt_deadlines.h"
#include "supervisord/dispatch/attempts.h"
#include "supervisord/dispatch/counters.h"
#include "supervisord/dispatch/dispatch.h"
#include "supervisord/dispatch/hints.h"
#include "supervisord/dispatch/history.h"
#include "supervisord/dispatch/host_rename.h"
#include "supervisord/dispatch/housekeeping.h"
#include "supervisord/dispatch/lease.h"
#include "supervisord/dispatch/look_ahead.h"
#include "supervisord/dispatch/node_id.h"
#include "supervisord/dispatch/prune.h"
#include "supervisord/dispatch/recovery.h"
#include "supervisord/dispatch/remote_lease.h"
#include "supervisord/dispatch/store_note.h"
#include "supervisord/dispatch/unserved.h"
#include "supervisord/dispatch/waiters.h"
#include "supervisord/dispatch/worker_session.h"
#include "supervisord/dispatch/workers.h"
#include "supervisord/jobs/group_search.h"
#include "supervisord/jobs/heads.h"
#include "supervisord/jobs/set_aside.h"
#include "supervisord/jobs/task_defaults.h"
#include "supervisord/store/store.h"

#define POLL 500 /* finds other hosts' news if their hints are lost */
#define CLOCK_STEP_MIN SECOND
#define INTERRUPT_TIMEOUT (5 * SECOND)	   /* past the kill grace; time to kill a worker too */
#define LAST_RESULTS_TIMEOUT (10 * SECOND) /* for the last results, at a stop */
#define LAST_READS_TIMEOUT SECOND	   /* a read that is cut off can be asked again */
#define STOP_CHECK_PERIOD 5
#define WATCHERS_MAX 16

static struct {
	struct queue_watcher watchers[WATCHERS_MAX];
	int watcher_count;
	struct event *tick, *poll, *stop_check;
	bool note_is_behind;
	int64_t clock_offset; /* of the wall clock over the steady one */

	void (*on_drained)(void), (*on_quiet)(void);
	bool stopping, quiescing;
	int64_t interrupt_at, give_up_at, reads_until;
} queue;

static void
on_news(unsigned news, bool ours)
{
	if (news & NEWS_CONNECTED) {
		store_note_check();
		recovery_run();
	}
	queue.note_is_behind |= ours && news;
	dispatch_news(news, ours);
	if (news & NEWS_HOUSEKEEPING)
		housekeeping_wake();
	if (news & NEWS_ENDED)
		waiters_wake();
	if ((news & NEWS_WORK) && !workers_all())
		unserved_wake();
	if (ours)
		hints_send(news);
	for (int i = 0; news && !queue.quiescing && i < queue.watcher_count; i++)
		if (queue.watchers[i].news)
			queue.watchers[i].news(news);
}

static void
on_poll(evutil_socket_t fd, short what, void *arg)
{
	if (!store_error())
		on_news(NEWS_WORK | NEWS_HOUSEKEEPING | NEWS_ENDED, false);
}

/* free(3) keeps most of what a burst of large jobs has used, unless it is asked not to. */
static void
release_memory(void)
{
	static unsigned ticks;

	if (++ticks % 5 == 0)
		malloc_trim(0);
}

static void
on_tick(evutil_socket_t fd, short what, void *arg)
{
	int64_t offset = wall_now() - steady_now();
	bool stepped = ABS(offset - queue.clock_offset) > CLOCK_STEP_MIN;

	queue.clock_offset = offset;
	if (stepped || store_error())
		housekeeping_wake();
	attempts_discount_pause();
	store_check_for_hang();
	release_memory();
	waiters_tick();
	remote_lease_tick();
	if (queue.note_is_behind)
		store_note_update(false);
	queue.note_is_behind = false;
	if (!queue.stopping) {
		host_rename_tick();
		unserved_tick();
		retention_tick();
		history_tick();
	}
	for (int i = 0; i < queue.watcher_count; i++)
		if (queue.watchers[i].tick && (!queue.stopping || queue.watchers[i].ticks_in_drain))
			queue.watchers[i].tick();
}

/*
 * Some attempts cannot be ended from here: those of a worker that Drover did not start, and those
 * that may not be signalled.  They stay running in the store, as they would after a crash.
 */
static bool
waits_for_attempts(int64_t now)
{
	if (now >= queue.interrupt_at)
		attempts_stop(false, OUTCOME_INTERRUPTED, "its supervisor was stopped");
	return attempts_alive() > 0 &&
	    now - local_host()->kill_grace - INTERRUPT_TIMEOUT < queue.interrupt_at;
}

static bool
is_drained(void)
{
	int64_t now = steady_now();

	if (waits_for_attempts(now)) {
		queue.give_up_at = 0;
		return false;
	}

	size_t unstored = attempts_count() - attempts_alive();

	if (unstored == 0 && !dispatch_is_claiming())
		return true;
	if (!queue.give_up_at)
		queue.give_up_at = now + MIN(local_host()->lease, LAST_RESULTS_TIMEOUT);
	if (now < queue.give_up_at)
		return false;
	log_warn("the store has not taken %zu results; those jobs will count as stalled", unstored);
	return true;
}

static void
warn_of_attempts_left(void)
{
	g_autoptr(GList) all = attempts_all();

	for (const GList *l = all; l; l = l->next) {
		const struct attempt *a = l->data;

		if (a->phase != ATTEMPT_ENDED)
			log_warn("job %" PRId64
				 " could not be ended, and is left to the next start",
			    a->id.job);
	}
}

static void
call_once(void (**callback)(void))
{
	void (*fn)(void) = *callback;

	*callback = NULL;
	fn();
}

/* A worker keeps a result that was not acknowledged, and gives it to the next supervisor. */
static bool
is_quiet(void)
{
	bool busy = steady_now() < queue.reads_until ? store_busy() : store_writing();

	return (!busy || store_error()) && !lease_is_leaving();
}

static void
on_stop_check(evutil_socket_t fd, short what, void *arg)
{
	if (queue.on_drained && is_drained()) {
		warn_of_attempts_left();
		call_once(&queue.on_drained);
	}
	if (queue.on_quiet && is_quiet())
		call_once(&queue.on_quiet);
	if (queue.on_drained || queue.on_quiet)
		timer_set(queue.stop_check,
		    attempts_alive() > 0 ? 10 * STOP_CHECK_PERIOD : STOP_CHECK_PERIOD);
}

void
queue_drain(int64_t drain, void (*done)(void))
{
	ASSERT_LOOP_THREAD();
	int64_t at = drain < 0 ? INT64_MAX : steady_now() + drain;

	queue.interrupt_at = queue.stopping ? MIN(queue.interrupt_at, at) : at;
	queue.stopping = true;
	queue.on_drained = done;
	dispatch_stop();
	event_active(queue.stop_check, EV_TIMEOUT, 0);
}

void
queue_quiesce(void (*done)(void))
{
	ASSERT_LOOP_THREAD();
	history_save();
	if (queue.stopping)
		lease_leave();
	store_note_update(true);
	queue.quiescing = true;
	queue.on_quiet = done;
	queue.reads_until = steady_now() + LAST_READS_TIMEOUT;
	event_del(queue.tick);
	event_del(queue.poll);
	dispatch_stop();
	housekeeping_close();
	event_active(queue.stop_check, EV_TIMEOUT, 0);
}

bool
queue_start(struct event_base *base, const struct queue_config *config, GError **err)
{
	ASSERT_LOOP_THREAD();
	static const struct store_hooks hooks = { dispatch_flush, on_news, look_ahead_yield_to };
	g_autofree char *node = config->database ? node_id(config->dir, err) : g_strdup("local");

	if (!node || !store_open(base, config->dir, config->database, node, &hooks, err))
		return false;
	local_host_configure(config, node);
	queue.clock_offset = wall_now() - steady_now();
	queue.tick = event_new(base, -1, EV_PERSIST, on_tick, NULL);
	queue.poll = event_new(base, -1, EV_PERSIST, on_poll, NULL);
	queue.stop_check = evtimer_new(base, on_stop_check, NULL);
	timer_set(queue.tick, SECOND);
	if (store_is_shared())
		timer_set(queue.poll, POLL);
	remote_lease_load();
	attempts_start(base, attempt_deadlines_check);
	attempt_deadlines_start();
	housekeeping_start(base);
	dispatch_start(base);
	waiters_start(base);
	lease_start(base);
	hints_start(base);
	worker_sessions_start();
	store_note_open(config->database);
	store_note_check();
	recovery_run();
	return true;
}

void
queue_watch(const struct queue_watcher *watcher)
{
	g_assert(queue.watcher_count < WATCHERS_MAX);
	queue.watchers[queue.watcher_count++] = *watcher;
}

void
queue_reconfigure(const struct queue_config *config)
{
	local_host_configure(config, NULL);
	worker_sessions_reconfigure();
}

void
queue_close(void)
{
	dispatch_close();
	housekeeping_close();
	lease_close();
	hints_close();
	waiters_close();
	worker_sessions_close();
	store_close();
	host_rename_close();
	store_note_close();
	attempts_close();
	attempt_deadlines_close();
	heads_free();
	turns_free();
	group_search_free();
	set_aside_free();
	shared_tasks_free();
	counters_free();
	event_free(queue.tick);
	event_free(queue.poll);
	event_free(queue.stop_check);
	local_host_free();
}
