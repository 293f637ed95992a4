#include "supervisord/alert/service_events.h"

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "proto/files/dir.h"
#include "supervisord/alert/condition.h"
#include "supervisord/alert/subscriptions.h"
#include "supervisord/base/state.h"
#include "supervisord/config/config.h"
#include "supervisord/jobs/local_host.h"
#include "supervisord/pool/report.h"
#include "supervisord/service/report.h"
#include "supervisord/service/services.h"

#define CRASHES_MIN 3	       /* in a row, to be crashing repeatedly */
#define UP_AFTER (10 * SECOND) /* without a crash; or stable_after, if that is shorter */

struct watched_pool {
	int64_t crashes, crashed_at; /* the pool's total, and when it was seen to change */
	bool is_present;
};

static GHashTable *pools; /* by name */

static char *
topic_of(const char *kind, const char *name)
{
	return g_strdup_printf("%s %s on %s", kind, name, local_host()->host);
}

static void
report_up(const char *kind, const char *name, const char *how)
{
	g_autofree char *topic = topic_of(kind, name);
	g_autoptr(notice_t) n =
	    notice_new_recovery(EVENT_SERVICE_DOWN, topic, "%s %s %s", kind, name, how);

	set_str(n->details, kind, name);
	condition_clear(n);
}

static void
on_service_health(const struct service *s, const struct service_instance *down)
{
	if (!down) {
		report_up("service", s->name, service_is_wanted(s) ? "is up again" : "was stopped");
		return;
	}

	bool failed = down->end == END_FAILED, stops_all = failed && s->config->essential;
	g_autofree char *topic = topic_of("service", s->name);
	g_autofree char *problem = service_instance_problem(down);
	g_autoptr(notice_t) n = notice_new(EVENT_SERVICE_DOWN, topic, NULL, "service %s %s",
	    s->name, failed ? "has failed" : "keeps crashing");

	set_str(n->details, "service", s->name);
	set_str(n->details, "error", down->error);
	set_int(n->details, "crash_count", down->brief_crashes);
	notice_add_cause(n, "%s", problem);
	if (down->last_output)
		notice_add_output(n, "output", down->last_output, strlen(down->last_output));
	notice_add_advice(n, "For more of its output", "service logs %s", s->name);
	if (stops_all) {
		notice_add_cause(n, "It is essential, so Drover stops once no instance is left.");
		notice_add_advice(n, "To start Drover again", "start");
	} else {
		notice_add_advice(n, "Once it is fixed", "service start %s", s->name);
	}
	condition_raise(n, stops_all ? ROUTE_URGENT : ROUTE_STORE);
}

void
service_events_configure(void)
{
	services_on_health_change(subscribed_here(EVENT_SERVICE_DOWN) ? on_service_health : NULL);
}

static void
report_pool_down(const struct worker_report *w, bool gave_up)
{
	g_autofree char *topic = topic_of("pool", w->pool);
	g_autofree char *log = g_build_filename(supervisor.dir, LOG_FILE, NULL);
	g_autofree char *word = text_shell_word(log);
	g_autoptr(notice_t) n = notice_new(EVENT_SERVICE_DOWN, topic, NULL, "pool %s %s", w->pool,
	    gave_up ? "has failed, and Drover is stopping" : "keeps crashing");

	set_str(n->details, "pool", w->pool);
	set_str(n->details, "error", w->last_error);
	set_int(n->details, "crash_count", w->crashes);
	notice_add_cause(n, "A worker has crashed %d time%s in a row. The last time: %s",
	    w->crashes, plural(w->crashes), w->last_error);
	if (supervisor.detached)
		g_string_append_printf(n->advice, "For its output: tail %s\n", word);
	notice_add_advice(
	    n, gave_up ? "Once that is fixed" : "To see the pool", gave_up ? "start" : "status");
	condition_raise(n, gave_up ? ROUTE_URGENT : ROUTE_STORE);
}

/* The pool's worker that has crashed most, or NULL if it has none. */
static const struct worker_report *
worst_worker(const GArray *workers, const char *pool)
{
	const struct worker_report *worst = NULL;

	for (guint i = 0; i < workers->len; i++) {
		const struct worker_report *w = &g_array_index(workers, struct worker_report, i);

		if (g_strcmp0(w->pool, pool) == 0 && (!worst || w->crashes > worst->crashes))
			worst = w;
	}
	return worst;
}

static void
check_pool(const struct pool_report *pool, const struct worker_report *worst)
{
	struct watched_pool *seen = g_hash_table_lookup(pools, pool->name);
	int64_t now = steady_now();

	if (!seen) {
		seen = g_new(struct watched_pool, 1);
		*seen = (struct watched_pool){ .crashed_at = now };
		g_hash_table_insert(pools, g_strdup(pool->name), seen);
	}
	seen->is_present = true;
	if (pool->crashes != seen->crashes) {
		*seen = (struct watched_pool){ pool->crashes, now, true };
		if (worst && worst->crashes >= CRASHES_MIN)
			report_pool_down(worst, false);
	} else if (pool->workers[WORKER_STARTING] + pool->workers[WORKER_BACKOFF] > 0) {
		seen->crashed_at = now;
	} else if (now - seen->crashed_at >= UP_AFTER ||
	    (seen->crashes > 0 && (!worst || worst->crashes == 0))) {
		report_up("pool", pool->name, "is running again");
	}
}

static gboolean
forget_if_removed(void *name, void *value, void *arg)
{
	struct watched_pool *seen = value;
	bool was_removed = !seen->is_present;

	if (was_removed)
		report_up("pool", name, "was removed");
	seen->is_present = false;
	return was_removed;
}

void
service_events_poll(void)
{
	if (!subscribed_here(EVENT_SERVICE_DOWN) || supervisor.phase != PHASE_SERVING)
		return;

	g_autoptr(GArray) reports = pools_report(), workers = pools_report_workers();

	if (!pools)
		pools = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	for (guint i = 0; i < reports->len; i++) {
		const struct pool_report *pool = &g_array_index(reports, struct pool_report, i);

		check_pool(pool, worst_worker(workers, pool->name));
	}
	g_hash_table_foreach_remove(pools, forget_if_removed, NULL);
}

void
alert_pool_gave_up(void)
{
	g_autoptr(GArray) workers = pools_report_workers();

	for (guint i = 0; subscribed_here(EVENT_SERVICE_DOWN) && i < current_config.pools->len;
	    i++) {
		const struct pool_config *pool = current_config.pools->pdata[i];
		const struct worker_report *worst = worst_worker(workers, pool->name);

		if (worst && pool->restart.max_crashes &&
		    worst->crashes >= pool->restart.max_crashes)
			report_pool_down(worst, true);
	}
}

void
service_events_close(void)
{
	g_clear_pointer(&pools, g_hash_table_unref);
}
