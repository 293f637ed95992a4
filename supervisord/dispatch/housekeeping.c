#include "supervisord/dispatch/housekeeping.h"

#include "lib/base/clock.h"
#include "lib/base/timer.h"
#include "supervisord/base/progress.h"
#include "supervisord/base/single_flight.h"
#include "supervisord/dispatch/attempts.h"
#include "supervisord/jobs/finish.h"
#include "supervisord/jobs/follow_up.h"
#include "supervisord/jobs/local_host.h"
#include "supervisord/jobs/move.h"
#include "supervisord/jobs/pause.h"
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
#define FOLD_BACKOFF_FACTOR 50 /* the pause after a slow fold, in multiples of its time */
#define SET_ASIDE_FOR (2 * SECOND)

struct housekeeping {
	struct op op;
	bool probe; /* the store has failed, so write something to learn whether it works again */
	bool fold;  /* it is time to merge the rows of the tally */
	bool asks_each_step; /* the last pass failed */
	unsigned skipped;    /* the bits of the steps that are set aside */
	int failed_step;     /* the one that was running at a fault, or -1 */
	int64_t again_in, fold_took;
};

static struct event *timer;
static struct single_flight flight;
static int64_t folded_at;
static bool has_failed;

/* Each step returns how soon it has more to do. */
static int64_t
wake_delayed(struct db *db, struct housekeeping *h)
{
	int64_t due = db_int(db, "next_due", NULL, NEVER);

	if (due > db->now)
		return due == NEVER ? NEVER : due - db->now;

	GPtrArray *jobs =
	    jobs_query(db, "jobs_due", ARGS(INT(db->now), INT(db_row_limit(db, PAGE))));

	for (guint i = 0; i < jobs->len; i++) {
		struct job *job = jobs->pdata[i];

		job->state = state_when_free(job, db->now);
		job->gate = NULL;
	}
	jobs_move(db, (struct job **)jobs->pdata, jobs->len);
	return jobs->len > 0 ? 0 : BUSY_RETRY;
}

static int64_t
run_followups(struct db *db, struct housekeeping *h)
{
	int64_t due = db_int(db, "next_followup", NULL, NEVER);

	if (due > db->now)
		return due == NEVER ? NEVER : due - db->now;
	return followups_run(db) > 0 ? 0 : BUSY_RETRY;
}

static int64_t
run_rechecks(struct db *db, struct housekeeping *h)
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
reclaim_abandoned(struct db *db, struct housekeeping *h)
{
	const char *node = local_host_for(db)->node;

	if (!db->shared)
		return NEVER;
	int64_t page = db_row_limit(db, PAGE);
	GPtrArray *jobs = jobs_query(db, "jobs_abandoned",
	    ARGS(TEXT(node), INT(db->now), INT(store_clock_steady_for()), INT(page)));

	attempts_abandon(db, jobs, OUTCOME_STALLED, "its host's lease ran out");
	return jobs->len == page ? 0 : NEVER;
}

static int64_t
end_pauses(struct db *db, struct housekeeping *h)
{
	return pauses_end_due(db);
}

static int64_t
read_requested_outcomes(struct db *db, struct housekeeping *h)
{
	h->op.result = db_rows(db, "requested_outcomes", ARGS(TEXT(local_host_for(db)->node)));
	return NEVER;
}

static int64_t
tidy_tables(struct db *db, struct housekeeping *h)
{
	if (h->fold) {
		int64_t began = steady_now();

		db_exec(db, "tally_fold", NULL);
		h->fold_took = steady_now() - began;
		db_send(db, "leases_rewind", NULL);
	}
	return NEVER;
}

/*
 * Most passes find nothing to do, and on a distant store each step would hold up the claims for a
 * round trip.  So one statement asks for them all.  If it fails, they are run to show which is why.
 */
static bool
may_have_work(struct db *db, struct housekeeping *h)
{
	if (!db->shared || h->skipped || h->asks_each_step)
		return true;

	int64_t due = db_int(
	    db, "housekeeping_due", ARGS(TEXT(local_host_for(db)->node), INT(db->now)), NEVER);

	if (due > db->now && due != NEVER)
		h->again_in = due - db->now;
	return due <= db->now;
}

/*
 * A step that fails is left out for a while, so that the others go on.  On PostgreSQL a step runs
 * only when the statement housekeeping_due finds work, so a new one must be added there too.
 */
static struct step {
	const char *activity;
	int64_t (*run)(struct db *db, struct housekeeping *h);
	bool always_runs;
	int64_t set_aside_until; /* only the loop uses it */
} steps[] = {
	{ "taking back the jobs of dead hosts", reclaim_abandoned },
	{ "freeing blocked jobs", run_rechecks },
	{ "following up on workflows", run_followups },
	{ "waking delayed jobs", wake_delayed },
	{ "resuming paused queues", end_pauses },
	{ "looking for jobs to stop", read_requested_outcomes },
	{ "merging the counts of jobs", tidy_tables, .always_runs = true },
};

static void
run_housekeeping(struct db *db, struct op *op)
{
	struct housekeeping *h = (struct housekeeping *)op;

	h->again_in = h->skipped ? SET_ASIDE_FOR : NEVER;
	h->failed_step = -1;

	bool is_needed = may_have_work(db, h);

	for (int i = 0; i < (int)G_N_ELEMENTS(steps) && !db->fault; i++) {
		if ((h->skipped & (1U << i)) || (!is_needed && !steps[i].always_runs))
			continue;
		int64_t again_in = steps[i].run(db, h);

		h->again_in = MIN(h->again_in, again_in);
		if (db->fault == FAULT_REFUSED) {
			h->failed_step = i;
			progress_failed(steps[i].activity, steady_now(), db->fault_message);
		}
	}
	if (h->probe)
		db_exec(db, "probe", NULL);
}

static void
housekeeping_done(struct op *op)
{
	const struct housekeeping *h = (struct housekeeping *)op;
	int64_t again_in = op->error ? SECOND : h->again_in;
	const json_t *row;
	size_t i;

	json_array_foreach (op->error ? NULL : op->result, i, row) {
		struct attempt *a = attempt_find(get_int(row, "id", 0), get_int(row, "attempt", 0));

		if (a)
			attempt_stop(a, false, NO_OUTCOME, NULL);
	}
	has_failed = op->error;
	if (op->error && h->failed_step >= 0) {
		steps[h->failed_step].set_aside_until = steady_now() + SET_ASIDE_FOR;
		again_in = 0;
	}
	folded_at += CLAMP(FOLD_BACKOFF_FACTOR * h->fold_took - FOLD_EVERY, 0, MINUTE);

	bool again = single_flight_end(&flight);
	timer_set(timer, MIN(again_in, HOUR));
	if (again && !op->error)
		housekeeping_wake();
}

void
housekeeping_wake(void)
{
	static const struct op_type housekeeping_op = { THREAD_WRITER, run_housekeeping,
		.done = housekeeping_done, .activity = "housekeeping" };

	if (!timer || !single_flight_begin(&flight))
		return;

	struct housekeeping *h = op_new(&housekeeping_op, sizeof *h, NULL);

	h->failed_step = -1;
	for (size_t i = 0; i < G_N_ELEMENTS(steps); i++)
		h->skipped |= (unsigned)(steady_now() < steps[i].set_aside_until) << i;
	h->asks_each_step = has_failed;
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
