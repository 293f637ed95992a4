#include "supervisord/cron/runs.h"

#include <inttypes.h>
#include <stdatomic.h>

#include "lib/base/clock.h"
#include "supervisord/alert/schedule_events.h"
#include "supervisord/base/log.h"
#include "supervisord/base/single_flight.h"
#include "supervisord/store/op.h"
#include "supervisord/store/store.h"

#define EXPIRE_PAGE 2000

/* Runs from before this time remain to be deleted; 0 if none do.  The loop reads it too. */
static _Atomic int64_t backlog_before;
static struct single_flight expiry;

void
runs_add(struct db *db, const char *schedule, const struct run *run)
{
	if (run->job != 0)
		log_debug("schedule %s: job %" PRId64 ", for %s", schedule, run->job,
		    time_text(run->tick).s);
	else
		log_debug(
		    "schedule %s: skipping %" PRId64 ": %s", schedule, run->skipped, run->reason);
	db_exec(db, "run_add",
	    ARGS(TEXT(schedule), TEXT(run->trigger), INT(run->tick), INT(db->now),
		INT_IF(run->job != 0, run->job), INT(run->skipped),
		INT_IF(run->skipped != 0, run->last_tick), TEXT(run->reason)));
}

bool
runs_have_tick(struct db *db, const char *schedule, int64_t tick)
{
	return db_int(db, "run_of_tick", ARGS(TEXT(schedule), INT(tick)), 0) != 0;
}

void
runs_finish(struct db *db, struct job *job)
{
	db_exec(db, "run_finish",
	    ARGS(INT(job->id), INT(job->attempt), TEXT(job_state_names[job->state]), INT(db->now),
		TEXT(job->schedule)));
	if (job->state == JOB_COMPLETED)
		alert_schedule_succeeded(db, job);
}

void
runs_expire(struct db *db, int64_t before)
{
	bool more = db_exec(db, "runs_expire", ARGS(INT(before), INT(EXPIRE_PAGE))) == EXPIRE_PAGE;

	atomic_store(&backlog_before, more ? before : 0);
}

static void
expire_run(struct db *db, struct op *op)
{
	runs_expire(db, atomic_load(&backlog_before));
}

static void
expire_done(struct op *op)
{
	single_flight_end(&expiry);
}

void
runs_expire_more(void)
{
	static const struct op_type type = { THREAD_WRITER, expire_run, .done = expire_done };

	ASSERT_LOOP_THREAD();
	if (atomic_load(&backlog_before) != 0 && single_flight_begin(&expiry))
		op_post_new(&type, NULL);
}
