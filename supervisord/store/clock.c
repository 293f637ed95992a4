#include "supervisord/store/clock.h"
#include "lib/base/clock.h"
#include "supervisord/base/log.h"

#define STEP_MIN (2 * SECOND) /* a smaller difference is not treated as a step */

/* After a longer gap between readings, another host may have corrected for the step already. */
#define READING_GAP_MAX (30 * SECOND)

/*
 * How far the store's clock is ahead of the steady one.  That is a range, because the store read
 * its clock at some unknown moment during the begin.
 */
struct reading {
	int64_t at; /* steady */
	int64_t offset_min, offset_max;
};

/* A correction can be rolled back, so a reading becomes the baseline only when it commits. */
static struct reading baseline, latest;
static int64_t stepped_at;

void
store_clock_check(struct db *db)
{
	ASSERT_WRITER_THREAD();
	if (db->fault)
		return;
	latest.at = steady_now();
	latest.offset_min = db->now - latest.at;
	latest.offset_max = db->now - db->began_at;

	int64_t forward = latest.offset_min - baseline.offset_max;
	int64_t back = baseline.offset_min - latest.offset_max;
	int64_t step = forward > back ? forward : -back;

	if (baseline.at == 0 || MAX(forward, back) < STEP_MIN)
		return;
	stepped_at = latest.at;
	db->news |= NEWS_HOUSEKEEPING | NEWS_SCHEDULES | NEWS_WORK;
	if (db->shared &&
	    (latest.at - baseline.at > READING_GAP_MAX ||
		!db_exec(db, "clock_step_claim", ARGS(INT(db->now), INT(step)))))
		return;
	log_warn("the store's clock stepped %s %s; delays keep their length",
	    step > 0 ? "forward" : "back", duration_text(ABS(step)).s);
	db_exec(db, "pauses_shift", ARGS(INT(step)));
	db_exec(db, "delays_shift", ARGS(INT(step)));
	db_exec(db, "followups_shift", ARGS(INT(step)));
	db_exec(db, "starts_shift", ARGS(INT(step)));
	db_exec(db, "group_starts_shift", ARGS(INT(step)));
	db_exec(db, "group_starts_shifted", NULL);
}

void
store_clock_commit(void)
{
	ASSERT_WRITER_THREAD();
	baseline = latest;
}

int64_t
store_clock_steady_for(void)
{
	ASSERT_WRITER_THREAD();
	return stepped_at ? steady_now() - stepped_at : INT64_MAX;
}
