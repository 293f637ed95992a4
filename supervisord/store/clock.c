#include "supervisord/store/clock.h"
#include "lib/base/clock.h"
#include "supervisord/base/log.h"

#define TOLERANCE (2 * SECOND)
/* After a longer gap another host may have corrected for the step, and forgotten it. */
#define FRESH (30 * SECOND)

struct reading {
	int64_t at;	 /* steady */
	int64_t lead[2]; /* the least and the most by which the store's clock is ahead of that */
};

static struct reading kept, latest;
static int64_t stepped_at;

void
store_clock_read(struct db *db)
{
	if (db->fault)
		return;
	latest.at = steady_now();
	latest.lead[0] = db->now - latest.at;
	latest.lead[1] = db->now - db->began_at;

	int64_t forward = latest.lead[0] - kept.lead[1], back = kept.lead[0] - latest.lead[1];
	int64_t step = forward > back ? forward : -back;

	if (kept.at == 0 || MAX(forward, back) < TOLERANCE)
		return;
	stepped_at = latest.at;
	db->news |= NEWS_HOUSEKEEPING | NEWS_SCHEDULES | NEWS_WORK;
	if (db->shared &&
	    (latest.at - kept.at > FRESH ||
		!db_exec(db, "clock_step_claim", ARGS(INT(db->now), INT(step)))))
		return;
	log_warn("the store's clock stepped %s %s; delays keep their length",
	    step > 0 ? "forward" : "back", duration_text(ABS(step)).s);
	db_exec(db, "delays_shift", ARGS(INT(step)));
	db_exec(db, "starts_shift", ARGS(INT(step)));
}

void
store_clock_commit(void)
{
	kept = latest;
}

int64_t
store_clock_steady_for(void)
{
	return stepped_at ? steady_now() - stepped_at : INT64_MAX;
}
