#include "supervisord/jobs/announce.h"

#include "supervisord/jobs/heads.h"
#include "supervisord/jobs/need.h"

void
job_announce(
    struct db *db, const struct lane *lane, enum job_state state, int64_t priority, int64_t turn)
{
	if (state == JOB_WAITING) {
		heads_note(lane, priority, turn);
		db->news |= NEWS_WORK;
		/* A group that arrives has its turn before jobs of the same priority. */
		db->most_urgent = MIN(db->most_urgent, priority - need_of_lane(lane).grouped);
	} else if (state == JOB_DELAYED || state == JOB_RUNNING) {
		db->news |= NEWS_HOUSEKEEPING;
	}
}
