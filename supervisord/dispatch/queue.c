/* The queue's life: its start, its tick, its news and its end. */
#include <inttypes.h>
#include <sys/stat.h>

#include "lib/base/error.h"
#include "lib/base/timer.h"
#include "supervisord/base/log.h"
#include "supervisord/dispatch/attempts.h"
#include "supervisord/dispatch/counters.h"
#include "supervisord/dispatch/dispatch.h"
#include "supervisord/dispatch/housekeeping.h"
#include "supervisord/dispatch/lease.h"
#include "supervisord/dispatch/listen.h"
#include "supervisord/dispatch/prune.h"
#include "supervisord/dispatch/recover.h"
#include "supervisord/dispatch/unserved.h"
#include "supervisord/dispatch/waiters.h"
#include "supervisord/jobs/heads.h"
#include "supervisord/jobs/local_host.h"
#include "supervisord/store/store.h"

#define POLL 500 /* what finds other hosts' news when no hint comes */
#define STEP_NOTICED SECOND
#define STORE_PATIENCE (10 * SECOND) /* for the last results, at a stop */
#define READ_PATIENCE SECOND	     /* a read that is cut off can be asked again */
#define ENDING_CHECK 5

struct queue_listener queue_listener;

static struct {
	struct event *tick, *poll, *ending;
	int64_t clock_lead; /* of the wall clock over the steady one */

	void (*drained)(void), (*quiet)(void);
	bool stopping, quiescing;
	int64_t interrupt_at, give_up_at, reads_until;
} queue;

static void
on_news(unsigned news, bool ours)
{
	if (news & NEWS_CONNECTED)
		recover();
	dispatch_news(news, ours);
	if (news & NEWS_HOUSEKEEPING)
		housekeeping_wake();
	if (news & NEWS_ENDED)
		waiters_wake();
	if ((news & NEWS_WORK) && !workers_all())
		unserved_wake();
	if (ours)
		lease_tell_others(news);
	if (news && queue_listener.news && !queue.quiescing)
		queue_listener.news(news);
}

static void
on_poll(evutil_socket_t fd, short what, void *arg)
{
	if (!store_error())
		on_news(NEWS_WORK | NEWS_HOUSEKEEPING | NEWS_ENDED, false);
}

static void
on_tick(evutil_socket_t fd, short what, void *arg)
{
	int64_t lead = wall_now() - steady_now();
	bool stepped = ABS(lead - queue.clock_lead) > STEP_NOTICED;

	queue.clock_lead = lead;
	if (stepped || store_error())
		housekeeping_wake();
	waiters_tick();
	if (queue.stopping)
		return;
	unserved_tick();
	prune_tick();
	if (queue_listener.tick)
		queue_listener.tick(stepped);
}

static bool
is_drained(void)
{
	int64_t now = steady_now();

	if (now >= queue.interrupt_at)
		attempts_stop(false, OUTCOME_INTERRUPTED, "its supervisor was stopped");
	if (attempts_alive() > 0) {
		queue.give_up_at = 0;
		return false;
	}
	if (attempts_count() == 0 && !dispatch_claiming())
		return true;
	if (!queue.give_up_at)
		queue.give_up_at = now + MIN(local_host()->lease, STORE_PATIENCE);
	if (now < queue.give_up_at)
		return false;
	log_warn("the store has not taken %zu results; those jobs will count as stalled",
	    attempts_count());
	return true;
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

	return (!busy || store_error()) && !lease_leaving();
}

static void
on_ending(evutil_socket_t fd, short what, void *arg)
{
	if (queue.drained && is_drained())
		call_once(&queue.drained);
	if (queue.quiet && is_quiet())
		call_once(&queue.quiet);
	if (queue.drained || queue.quiet)
		timer_set(queue.ending, attempts_alive() > 0 ? 10 * ENDING_CHECK : ENDING_CHECK);
}

void
queue_drain(int64_t drain, void (*done)(void))
{
	int64_t at = drain < 0 ? INT64_MAX : steady_now() + drain;

	queue.interrupt_at = queue.stopping ? MIN(queue.interrupt_at, at) : at;
	queue.stopping = true;
	queue.drained = done;
	dispatch_stop();
	event_active(queue.ending, EV_TIMEOUT, 0);
}

void
queue_quiesce(void (*done)(void))
{
	if (queue.stopping)
		lease_leave();
	queue.quiescing = true;
	queue.quiet = done;
	queue.reads_until = steady_now() + READ_PATIENCE;
	event_del(queue.tick);
	event_del(queue.poll);
	dispatch_stop();
	housekeeping_close();
	event_active(queue.ending, EV_TIMEOUT, 0);
}

/* Tied to the directory's inode and to the machine, so that a copy is another node. */
static char *
node_id(const char *dir, GError **err)
{
	g_autofree char *path = g_build_filename(dir, "node", NULL);
	g_autofree char *seed = NULL, *machine = NULL;
	struct stat st = { 0 };

	if (!g_file_get_contents(path, &seed, NULL, NULL)) {
		seed = g_uuid_string_random();
		if (!g_file_set_contents_full(
			path, seed, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600, err))
			return NULL;
	}
	g_file_get_contents("/etc/machine-id", &machine, NULL, NULL);
	stat(dir, &st);

	g_autofree char *all =
	    g_strdup_printf("%s %s %ju", seed, machine ? machine : "", (uintmax_t)st.st_ino);
	g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, all, -1);

	return g_strndup(digest, 16);
}

bool
queue_start(struct event_base *base, const struct queue_config *config, GError **err)
{
	static const struct store_hooks hooks = { dispatch_flush, on_news };
	g_autofree char *node = config->database ? node_id(config->dir, err) : g_strdup("local");

	if (!node || !store_open(base, config->dir, config->database, node, &hooks, err))
		return false;
	local_host_configure(config, node);
	queue.clock_lead = wall_now() - steady_now();
	queue.tick = event_new(base, -1, EV_PERSIST, on_tick, NULL);
	queue.poll = event_new(base, -1, EV_PERSIST, on_poll, NULL);
	queue.ending = evtimer_new(base, on_ending, NULL);
	timer_set(queue.tick, SECOND);
	if (store_is_shared())
		timer_set(queue.poll, POLL);
	attempts_start(base);
	housekeeping_start(base);
	dispatch_start(base);
	waiters_start(base);
	lease_start(base);
	workers_start();
	recover();
	return true;
}

void
queue_reconfigure(const struct queue_config *config)
{
	local_host_configure(config, NULL);
	workers_refresh();
}

void
queue_close(void)
{
	dispatch_close();
	housekeeping_close();
	lease_close();
	waiters_close();
	workers_close();
	store_close();
	attempts_close();
	heads_free();
	counters_free();
	event_free(queue.tick);
	event_free(queue.poll);
	event_free(queue.ending);
	local_host_free();
}
