/*
 * When to serve the schedules.  One index gives the earliest that is due, and one timer waits for
 * it, so those that are not due cost nothing.  Every host does the same; the rows' locks divide
 * the work.
 */
#include "lib/base/timer.h"
#include "lib/base/clock.h"
#include "lib/os/proc.h"
#include "supervisord/cron/cron.h"
#include "supervisord/cron/fire.h"
#include "supervisord/cron/runs.h"
#include "supervisord/dispatch/listen.h"
#include "supervisord/jobs/local_host.h"
#include "supervisord/store/store.h"

#define PAGE 50
#define HOME_PATIENCE (5 * SECOND)
#define BUDGET 50 /* ms that ticks may hold the writer before others get a turn */

struct round {
	struct op op;
	int64_t due;  /* the next time to serve, by the store's clock */
	int64_t now;  /* the store's clock, and */
	int64_t when; /* the steady one, at one moment */
};

static struct event *timer;
static int64_t started;		 /* on the steady clock; constant while any op runs */
static int64_t due = CRON_NEVER; /* by the store's clock */
static int64_t store_ahead;	 /* of this host's wall clock */
static bool looking, stale, serving, booting, booted;

static void
arm(void)
{
	if (timer == NULL || serving || due == CRON_NEVER)
		return;

	timer_set(timer, MIN(due - store_ahead - wall_now(), DAY));
}

static struct round *
round_begin(struct db *db, struct op *op)
{
	struct round *r = (struct round *)op;

	r->now = db->now;
	r->when = steady_now();
	return r;
}

static void
learn_clock(const struct round *r)
{
	store_ahead = store_is_shared() ? r->now + (steady_now() - r->when) - wall_now() : 0;
}

static void
serve_run(struct db *db, struct op *op)
{
	struct round *r = round_begin(db, op);
	g_autoptr(local_host_t) local = local_host_ref();
	g_autoptr(json_t) rows = db_rows(db, "schedules_due",
	    ARGS(INT(db->now), INT(PAGE), TEXT(local->host),
		INT(db->now - (db->shared ? HOME_PATIENCE : 0))));
	size_t i;

	for (i = 0; i < json_array_size(rows) && (i == 0 || steady_now() - r->when < BUDGET); i++) {
		g_autoptr(schedule_t) s = schedule_from_row(db, json_array_get(rows, i));

		fire_due(db, s, db->now - (r->when - started));
	}
	/* Any other that is due is in another host's hands.  If it drops it, the next look tells.
	 */
	if (i == PAGE || i < json_array_size(rows))
		r->due = db->now;
	else
		r->due = db_int(db, "schedules_next_due", ARGS(INT(db->now)), CRON_NEVER);
}

static void
serve_done(struct op *op)
{
	const struct round *r = (struct round *)op;

	serving = false;
	if (op->error != NULL)
		return; /* the queue's next tick arms the timer again */
	learn_clock(r);
	due = r->due;
	arm();
}

static void
on_timer(evutil_socket_t fd, short what, void *arg)
{
	static const struct op_type type = { THREAD_WRITER, serve_run, .done = serve_done };

	if (serving)
		return;
	serving = true;
	op_post(op_new(&type, sizeof(struct round), NULL));
}

static void
look_run(struct db *db, struct op *op)
{
	round_begin(db, op)->due =
	    db_int(db, "schedules_next_due", ARGS(INT(INT64_MIN)), CRON_NEVER);
}

static void look(void);

static void
look_done(struct op *op)
{
	const struct round *r = (struct round *)op;

	looking = false;
	if (op->error != NULL) {
		stale = true;
		return;
	}
	learn_clock(r);
	due = MIN(due, MAX(r->due, 0));
	arm();
	if (stale)
		look();
}

/* Finds out whether something is due sooner than is known. */
static void
look(void)
{
	static const struct op_type type = { THREAD_READER, look_run, .done = look_done };

	stale = looking;
	if (looking || timer == NULL)
		return;
	looking = true;
	op_post(op_new(&type, sizeof(struct round), NULL));
}

static void
boot_run(struct db *db, struct op *op)
{
	g_autoptr(local_host_t) local = local_host_ref();
	const char *boot_id = proc_boot_id();
	g_autoptr(json_t) rows =
	    db_rows(db, "schedules_of_boot", ARGS(TEXT(local->node), TEXT(boot_id)));

	for (size_t i = 0; i < json_array_size(rows); i++) {
		g_autoptr(schedule_t) s =
		    schedule_take(db, get_str(json_array_get(rows, i), "name"), NULL);

		if (s != NULL && s->boot_id != NULL)
			fire_boot(db, s, boot_id);
	}
}

static void
boot_done(struct op *op)
{
	booting = false;
	booted = op->error == NULL;
}

static void
boot(void)
{
	static const struct op_type type = { THREAD_WRITER, boot_run, .done = boot_done };

	if (booted || booting || timer == NULL)
		return;
	booting = true;
	op_post_new(&type, NULL);
}

static void
on_news(unsigned news)
{
	if (news & (NEWS_SCHEDULES | NEWS_CONNECTED))
		look();
}

/* The timer runs on the steady clock, so it is set afresh in case the wall clock has moved. */
static void
on_tick(bool stepped)
{
	boot();
	runs_expire_more();
	if (stale || store_is_shared())
		look();
	else
		arm();
}

void
cron_start(struct event_base *base)
{
	queue_listener = (struct queue_listener){ on_news, on_tick, runs_finish, runs_expire };
	timer = evtimer_new(base, on_timer, NULL);
	started = steady_now();
	boot();
	look();
}

void
cron_stop(void)
{
	g_clear_pointer(&timer, event_free);
}
