#include "supervisord/dispatch/housekeeping.h"

#include "lib/base/clock.h"
#include "lib/base/timer.h"
#include "supervisord/base/single_flight.h"
#include "supervisord/dispatch/attempts.h"
#include "supervisord/jobs/finish.h"
#include "supervisord/jobs/local_host.h"
#include "supervisord/jobs/move.h"
#include "supervisord/jobs/transition.h"
#include "supervisord/store/cell.h"
#include "supervisord/store/clock.h"
#include "supervisord/store/op.h"
#include "supervisord/store/store.h"

#define PAGE 500
#define NEVER INT64_MAX
#define BUSY_RETRY 100 /* for rows that someone else has locked */
#define RECHECK_BACKOFF_FACTOR \
	4 /* the pause after fruitless rechecks, in multiples of their time */
#define FOLD_EVERY SECOND

struct housekeeping {
	struct op op;
	bool probe; /* the store has failed, so write something to learn whether it works again */
	bool fold;  /* it is time to merge the rows of the tally */
	int64_t again_in;
};

static struct event *timer;
static struct single_flight flight;
static int64_t folded_at;

/* Each step returns how soon it has more to do. */
static int64_t
wake_delayed(struct db *db)
{
	int64_t due = db_int(db, "next_due", NULL, NEVER);

	if (due > db->now)
		return due == NEVER ? NEVER : due - db->now;

	GPtrArray *jobs = jobs_query(db, "jobs_due", ARGS(INT(db->now), INT(PAGE)));

	for (guint i = 0; i < jobs->len; i++)
		((struct job *)jobs->pdata[i])->state = state_when_free(jobs->pdata[i], db->now);
	jobs_move(db, (struct job **)jobs->pdata, jobs->len);
	return jobs->len > 0 ? 0 : BUSY_RETRY;
}

static int64_t
run_rechecks(struct db *db)
{
	static int64_t next_try;
	int64_t began = steady_now();
	unsigned before = db->news;

	if (began < next_try)
		return next_try - began;
	db->news = 0;

	size_t done = rechecks_run(db);
	bool more = db->news & NEWS_HOUSEKEEPING, progress = db->news & (NEWS_WORK | NEWS_ENDED);

	/* What is left is not made news, or every host would spin on a row that stays locked. */
	db->news = before | (db->news & ~NEWS_HOUSEKEEPING);
	if (!more)
		return NEVER;
	if (progress || done > 0)
		return 0;
	next_try = steady_now() + MIN(RECHECK_BACKOFF_FACTOR * (steady_now() - began), 5 * SECOND);
	return BUSY_RETRY;
}

/*
 * Stalls the jobs of hosts whose lease has run out.  After a step of the clock an old heartbeat
 * proves nothing, so this waits until the clock has run steadily for a whole lease.
 */
static int64_t
reclaim_abandoned(struct db *db, const char *node)
{
	GPtrArray *jobs = jobs_query(db, "jobs_abandoned",
	    ARGS(TEXT(node), INT(db->now), INT(store_clock_steady_for()), INT(PAGE)));

	attempts_abandon(db, jobs, OUTCOME_STALLED, "its host's lease ran out");
	return jobs->len == PAGE ? 0 : NEVER;
}

static void
run_housekeeping(struct db *db, struct op *op)
{
	struct housekeeping *h = (struct housekeeping *)op;
	g_autoptr(local_host_t) local = local_host_ref();
	int64_t reclaim_in = db->shared ? reclaim_abandoned(db, local->node) : NEVER;
	int64_t recheck_in = run_rechecks(db), wake_in = wake_delayed(db);

	h->again_in = MIN(reclaim_in, MIN(recheck_in, wake_in));
	op->result = db_rows(db, "requested_outcomes", ARGS(TEXT(local->node)));
	if (h->probe)
		db_exec(db, "probe", NULL);
	if (!h->fold)
		return;
	db_exec(db, "tally_fold", NULL);
	db_exec(db, "leases_rewind", NULL);
}

static void
housekeeping_done(struct op *op)
{
	int64_t again_in = op->error ? SECOND : ((struct housekeeping *)op)->again_in;
	const json_t *row;
	size_t i;

	json_array_foreach (op->error ? NULL : op->result, i, row) {
		struct attempt *a = attempt_find(get_int(row, "id", 0), get_int(row, "attempt", 0));

		if (a)
			attempt_stop(a, false, NO_OUTCOME, NULL);
	}
	bool again = single_flight_end(&flight);
	timer_set(timer, MIN(again_in, HOUR));
	if (again && !op->error)
		housekeeping_wake();
}

void
housekeeping_wake(void)
{
	static const struct op_type housekeeping_op = { THREAD_WRITER, run_housekeeping,
		.done = housekeeping_done };

	if (!timer || !single_flight_begin(&flight))
		return;

	struct housekeeping *h = op_new(&housekeeping_op, sizeof *h, NULL);

	h->probe = store_error() != NULL;
	h->fold = store_is_shared() && steady_now() - folded_at >= FOLD_EVERY;
	if (h->fold)
		folded_at = steady_now();

	op_post(&h->op);
}

static void
on_timer(evutil_socket_t fd, short what, void *arg)
{
	housekeeping_wake();
}

void
housekeeping_start(struct event_base *base)
{
	timer = evtimer_new(base, on_timer, NULL);
}

void
housekeeping_close(void)
{
	g_clear_pointer(&timer, event_free);
}
