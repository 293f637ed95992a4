#include "supervisord/dispatch/housekeeping.h"
#include "lib/base/timer.h"
#include "supervisord/dispatch/attempts.h"
#include "supervisord/jobs/finish.h"
#include "supervisord/jobs/local_host.h"
#include "supervisord/jobs/move.h"
#include "supervisord/store/clock.h"
#include "supervisord/store/store.h"

#define PAGE 500
#define NEVER INT64_MAX
#define STUCK_RETRY 100 /* for rows that someone else has locked */
#define THRIFT 4	/* times as long a rest as a look took that settled nothing */
#define FOLD_EVERY SECOND

struct chores {
	struct op op;
	bool probe, fold;
	int64_t again_in;
};

static struct event *timer;
static bool under_way, wanted;
static int64_t folded_at;

/* Returns how soon there is more to do. */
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
	return jobs->len > 0 ? 0 : STUCK_RETRY;
}

static int64_t
look_again(struct db *db)
{
	static int64_t rest_until;
	int64_t began = steady_now();
	unsigned before = db->news;

	if (began < rest_until)
		return rest_until - began;
	db->news = 0;

	size_t done = rechecks_run(db);
	bool more = db->news & NEWS_HOUSEKEEPING, progress = db->news & (NEWS_WORK | NEWS_ENDED);

	/* Not as news, which would have every host spin on a lock that stays taken. */
	db->news = before | (db->news & ~NEWS_HOUSEKEEPING);
	if (!more)
		return NEVER;
	if (progress || done > 0)
		return 0;
	rest_until = steady_now() + MIN(THRIFT * (steady_now() - began), 5 * SECOND);
	return STUCK_RETRY;
}

/* After a step of the clock, an old heartbeat proves nothing until a lease has passed. */
static int64_t
reclaim(struct db *db, const char *node)
{
	GPtrArray *jobs = jobs_query(db, "jobs_abandoned",
	    ARGS(TEXT(node), INT(db->now), INT(store_clock_steady_for()), INT(PAGE)));

	finish_jobs(db, jobs, OUTCOME_STALLED, "its host's lease ran out");
	return jobs->len == PAGE ? 0 : NEVER;
}

static void
run_chores(struct db *db, struct op *op)
{
	struct chores *c = (struct chores *)op;
	g_autoptr(local_host_t) local = local_host_ref();
	int64_t reclaim_in = db->shared ? reclaim(db, local->node) : NEVER;
	int64_t look_in = look_again(db), wake_in = wake_delayed(db);

	c->again_in = MIN(reclaim_in, MIN(look_in, wake_in));
	op->result = db_rows(db, "requested_outcomes", ARGS(TEXT(local->node)));
	if (c->probe)
		db_exec(db, "probe", NULL);
	if (!c->fold)
		return;
	db_exec(db, "tally_fold", NULL);
	db_exec(db, "leases_rewind", NULL);
}

static void
chores_done(struct op *op)
{
	int64_t again_in = op->error ? SECOND : ((struct chores *)op)->again_in;
	const json_t *wish;
	size_t i;

	json_array_foreach (op->error ? NULL : op->result, i, wish) {
		struct attempt *a =
		    attempt_find(get_int(wish, "id", 0), get_int(wish, "attempt", 0));

		if (a)
			attempt_stop(a, false, NO_OUTCOME, NULL);
	}
	under_way = false;
	if (timer)
		timer_set(timer, MIN(again_in, HOUR));
	if (wanted && !op->error)
		housekeeping_wake();
}

void
housekeeping_wake(void)
{
	static const struct op_type chores_op = { THREAD_WRITER, run_chores, .done = chores_done };

	wanted = under_way;
	if (under_way || !timer)
		return;

	struct chores *c = op_new(&chores_op, sizeof *c, NULL);

	c->probe = store_error() != NULL;
	c->fold = store_is_shared() && steady_now() - folded_at >= FOLD_EVERY;
	if (c->fold)
		folded_at = steady_now();
	under_way = true;
	op_post(&c->op);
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
