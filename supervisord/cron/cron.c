/*
 * Decides when to fire the schedules.  An index gives the earliest time at which any is due, and
 * one timer waits for that, so schedules that are not due cost nothing.  Every host does the same,
 * and the locks on the schedules' rows divide the work among them.
 */
#include "supervisord/cron/cron.h"

#include "lib/base/clock.h"
#include "lib/base/timer.h"
#include "lib/cron/ticks.h"
#include "lib/os/proc.h"
#include "supervisord/base/single_flight.h"
#include "supervisord/cron/fire.h"
#include "supervisord/cron/runs.h"
#include "supervisord/cron/schedule.h"
#include "supervisord/dispatch/prune.h"
#include "supervisord/dispatch/queue.h"
#include "supervisord/jobs/local_host.h"
#include "supervisord/jobs/move.h"
#include "supervisord/store/cell.h"
#include "supervisord/store/op.h"
#include "supervisord/store/store.h"

#define PAGE 50

/* How long a due schedule is left to its home host; see template_home(). */
#define HOME_HOST_WAIT (5 * SECOND)

/* How long one op may fire schedules before the writer's other ops get a turn. */
#define FIRE_BUDGET_MS 50

/* An op that finds out when the next schedule is due. */
struct due_op {
	struct op op;
	int64_t next_due;		 /* by the store's clock */
	int64_t store_time, steady_time; /* the two clocks, read at the same moment */
};

static struct event *timer; /* NULL once it is stopped */
static int64_t started_at;  /* steady; the writer reads it, so it is set before any op is posted */
static int64_t next_due = CRON_NEVER; /* by the store's clock */
static int64_t store_clock_offset;    /* how far that is ahead of this host's wall clock */

static struct single_flight firing, lookup, boot_check;
static bool lookup_failed, boot_was_checked;

static void
arm_timer(void)
{
	if (timer == NULL || firing.in_flight || next_due == CRON_NEVER)
		return;
	timer_set(timer, MIN(next_due - store_clock_offset - wall_now(), DAY));
}

static struct due_op *
read_clocks(struct db *db, struct op *op)
{
	struct due_op *d = (struct due_op *)op;

	d->store_time = db->now;
	d->steady_time = steady_now();
	return d;
}

static void
update_clock_offset(const struct due_op *d)
{
	store_clock_offset =
	    store_is_shared() ? d->store_time + (steady_now() - d->steady_time) - wall_now() : 0;
}

/* Fires one page of the schedules that are due. */
static void
fire_due_run(struct db *db, struct op *op)
{
	struct due_op *d = read_clocks(db, op);
	g_autoptr(local_host_t) local = local_host_ref();
	g_autoptr(json_t) rows = db_rows(db, "schedules_due",
	    ARGS(INT(db->now), INT(PAGE), TEXT(local->host),
		INT(db->now - (db->shared ? HOME_HOST_WAIT : 0)), TEXT(local->node)));
	size_t i;

	for (i = 0;
	    i < json_array_size(rows) && (i == 0 || steady_now() - d->steady_time < FIRE_BUDGET_MS);
	    i++) {
		g_autoptr(schedule_t) s = schedule_from_row(db, json_array_get(rows, i));

		fire_due(db, s, db->now - (d->steady_time - started_at));
	}
	/*
	 * Unless the page or the budget ran out, a schedule that is still due is left to another
	 * host.  If that host does not fire it, the next lookup finds it again.
	 */
	if (i == PAGE || i < json_array_size(rows))
		d->next_due = db->now;
	else
		d->next_due = db_int(db, "schedules_next_due", ARGS(INT(db->now)), CRON_NEVER);
}

static void
fire_due_done(struct op *op)
{
	const struct due_op *d = (struct due_op *)op;

	single_flight_end(&firing);
	if (op->error != NULL)
		return; /* on_tick() arms the timer again */
	update_clock_offset(d);
	next_due = d->next_due;
	arm_timer();
}

static void
on_timer(evutil_socket_t fd, short what, void *arg)
{
	static const struct op_type type = { THREAD_WRITER, fire_due_run, .done = fire_due_done,
		.activity = "firing schedules" };

	if (single_flight_begin(&firing))
		op_post(op_new(&type, sizeof(struct due_op), NULL));
}

static void
lookup_run(struct db *db, struct op *op)
{
	read_clocks(db, op)->next_due =
	    db_int(db, "schedules_next_due", ARGS(INT(INT64_MIN)), CRON_NEVER);
}

static void look_up_next_due(void);

static void
lookup_done(struct op *op)
{
	const struct due_op *d = (struct due_op *)op;
	bool asked_again = single_flight_end(&lookup);

	lookup_failed = op->error != NULL;
	if (lookup_failed)
		return;
	update_clock_offset(d);
	next_due = MIN(next_due, MAX(d->next_due, 0));
	arm_timer();
	if (asked_again)
		look_up_next_due();
}

/* Finds out whether something is due sooner than is known. */
static void
look_up_next_due(void)
{
	static const struct op_type type = { THREAD_READER, lookup_run, .done = lookup_done };

	if (timer == NULL || !single_flight_begin(&lookup))
		return;
	lookup_failed = false;
	op_post(op_new(&type, sizeof(struct due_op), NULL));
}

static void
boot_check_run(struct db *db, struct op *op)
{
	g_autoptr(local_host_t) local = local_host_ref();
	const char *boot_id = proc_boot_id();
	g_autoptr(json_t) rows =
	    db_rows(db, "schedules_of_boot", ARGS(TEXT(local->node), TEXT(boot_id)));

	for (size_t i = 0; i < json_array_size(rows); i++) {
		g_autoptr(schedule_t) s =
		    schedule_read_for_update(db, get_str(json_array_get(rows, i), "name"), NULL);

		if (s != NULL && s->boot_id != NULL)
			fire_boot(db, s, boot_id);
	}
}

static void
boot_check_done(struct op *op)
{
	single_flight_end(&boot_check);
	boot_was_checked = op->error == NULL;
}

/* Fires this node's @reboot schedules that have not seen this boot.  Once is enough. */
static void
fire_reboot_schedules(void)
{
	static const struct op_type type = { THREAD_WRITER, boot_check_run, .done = boot_check_done,
		.activity = "firing @reboot schedules" };

	if (!boot_was_checked && timer != NULL && single_flight_begin(&boot_check))
		op_post_new(&type, NULL);
}

static void
on_news(unsigned news)
{
	if (news & (NEWS_SCHEDULES | NEWS_CONNECTED))
		look_up_next_due();
}

/*
 * Called at regular intervals.  The timer runs on the steady clock, so it is set afresh in case the
 * wall clock has moved.  On a shared store, news from other hosts can be lost, so the store is
 * asked each time.
 */
static void
on_tick(void)
{
	fire_reboot_schedules();
	runs_expire_more();
	if (lookup_failed || store_is_shared())
		look_up_next_due();
	else
		arm_timer();
}

void
cron_start(struct event_base *base)
{
	ASSERT_LOOP_THREAD();
	queue_watch(&(struct queue_watcher){ on_news, on_tick });
	jobs_set_schedule_hook(runs_finish);
	retention_set_hook(runs_expire);
	timer = evtimer_new(base, on_timer, NULL);
	started_at = steady_now();
	fire_reboot_schedules();
	look_up_next_due();
}

void
cron_stop(void)
{
	ASSERT_LOOP_THREAD();
	g_clear_pointer(&timer, event_free);
}
