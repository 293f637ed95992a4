#include "supervisord/diagnosis/health_watch.h"

#include "lib/base/clock.h"
#include "supervisord/alert/condition.h"
#include "supervisord/alert/subscriptions.h"
#include "supervisord/base/progress.h"
#include "supervisord/base/state.h"
#include "supervisord/diagnosis/doctor.h"
#include "supervisord/dispatch/queue.h"
#include "supervisord/jobs/local_host.h"
#include "supervisord/store/store.h"

#define PERIOD (5 * SECOND)
#define PERIOD_IN_TROUBLE (2 * SECOND)
#define PERIOD_MAX MINUTE
#define COST_FACTOR 20	/* the pause is at least this many times as long as the checks took */
#define TICK_SLACK 200	/* so that a period of whole seconds does not miss its tick */
#define ROUNDS_NEEDED 2 /* a failure must be seen twice in a row, which a restart's gap is not */

/* A check that is not listed is about this host alone, and has no event of its own. */
static const struct {
	bool is_shared; /* all hosts see the same, so they send one alert together */
	enum alert_event own_event;
} kinds[CHECKS] = {
	[CHECK_WORKERS] = { true },
	[CHECK_QUEUE_HEALTH] = { true },
	[CHECK_SERVICES] = { false, EVENT_SERVICE_DOWN },
	[CHECK_SCHEDULES] = { true, EVENT_SCHEDULE_LATE },
	[CHECK_ALERTS] = { true },
};

static struct {
	int failed_rounds[CHECKS], stuck_rounds;
	bool in_flight, in_trouble;
	int64_t began_at, ended_at;
} watch;

static void
add_findings(notice_t *n, const struct check *c)
{
	g_auto(GStrv) lines = g_strsplit(c->lines->str, "\n", -1);

	for (char **line = lines; *line; line++)
		notice_add_cause(n, "%s", *line);
	set_str(n->details, "message", c->lines->str);
	notice_add_advice(n, "To check again", "doctor");
}

/* Failures that have an event of their own are a topic apart, since fewer alerts get them. */
static void
report_topic(enum check_id id, const struct check *c, enum alert_event covered_by, bool fails)
{
	const char *name = check_names[id];
	g_autofree char *topic = g_strdup_printf("check %s %s %s", name,
	    alert_event_names[covered_by], kinds[id].is_shared ? "" : local_host()->host);
	g_autoptr(notice_t) n = fails ?
	    notice_new(EVENT_UNHEALTHY, topic, NULL, "the %s check fails", name) :
	    notice_new_recovery(EVENT_UNHEALTHY, topic, "the %s check passes", name);

	n->covered_by = covered_by;
	set_str(n->details, "check", name);
	if (!fails) {
		condition_clear(n);
		return;
	}
	add_findings(n, c);
	condition_raise(n, id == CHECK_STORE ? ROUTE_DIRECT : ROUTE_STORE);
}

static void
report_stuck_work(const struct check *c, bool is_stuck)
{
	static const char topic[] = "stuck work";
	g_autoptr(notice_t) n = is_stuck ?
	    notice_new(EVENT_UNHEALTHY, topic, NULL, "work is stuck") :
	    notice_new_recovery(EVENT_UNHEALTHY, topic, "work moves again");

	set_str(n->details, "check", check_names[CHECK_QUEUE_HEALTH]);
	if (!is_stuck) {
		condition_clear(n);
		return;
	}
	add_findings(n, c);
	condition_raise(n, ROUTE_STORE);
}

/*
 * Stuck work is part of queue_health, but a topic of its own.  Otherwise one forgotten job that no
 * worker can take would keep that check failing, and hide a standstill of the whole queue.
 */
static bool
review_stuck_work(const struct check *c)
{
	watch.stuck_rounds = c->has_stuck_work ? MIN(watch.stuck_rounds + 1, ROUNDS_NEEDED) : 0;
	if (!c->has_stuck_work || watch.stuck_rounds == ROUNDS_NEEDED)
		report_stuck_work(c, c->has_stuck_work);
	return c->has_stuck_work;
}

static void
report_check(enum check_id id, const struct check *c)
{
	bool fails = c->status == STATUS_FAIL;

	if (id == CHECK_QUEUE_HEALTH && review_stuck_work(c))
		return;
	watch.failed_rounds[id] = fails ? MIN(watch.failed_rounds[id] + 1, ROUNDS_NEEDED) : 0;
	if (fails && watch.failed_rounds[id] < ROUNDS_NEEDED)
		return;
	if (!fails || !c->has_own_event)
		report_topic(id, c, EVENT_NONE, fails);
	if (kinds[id].own_event != EVENT_NONE && (!fails || c->has_own_event))
		report_topic(id, c, kinds[id].own_event, fails);
}

static void
on_report(void *arg, const struct report *report)
{
	bool store_fails = report->checks[CHECK_STORE].status == STATUS_FAIL;

	watch.in_flight = watch.in_trouble = false;
	watch.ended_at = steady_now();
	if (store_fails)
		watch.stuck_rounds = 0;
	for (int id = 0; id < CHECKS && supervisor.phase == PHASE_SERVING; id++) {
		const struct check *c = &report->checks[id];

		watch.in_trouble |= c->status == STATUS_FAIL;
		/* Without the store, the other checks fail because of it or cannot be made. */
		if (id == CHECK_STORE || (!store_fails && !c->was_skipped))
			report_check(id, c);
		else
			watch.failed_rounds[id] = 0;
	}
}

static int64_t
current_pause(void)
{
	int64_t for_cost = COST_FACTOR * (watch.ended_at - watch.began_at);

	/* A store that hangs makes the checks slow, and that is no reason to wait. */
	if (store_error() || progress_has_failures() || watch.failed_rounds[CHECK_STORE] > 0)
		return PERIOD_IN_TROUBLE;
	return CLAMP(for_cost, watch.in_trouble ? PERIOD_IN_TROUBLE : PERIOD, PERIOD_MAX);
}

static void
on_tick(void)
{
	if (!subscribed_here(EVENT_UNHEALTHY) || watch.in_flight ||
	    steady_now() < watch.ended_at + current_pause() - TICK_SLACK)
		return;
	watch.in_flight = true;
	watch.began_at = steady_now();
	doctor_run(NULL, on_report, NULL);
}

void
health_watch_start(void)
{
	queue_watch(&(struct queue_watcher){ .tick = on_tick });
}
