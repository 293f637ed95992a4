#include "supervisord/jobs/set_aside.h"

#include "lib/base/clock.h"
#include "supervisord/base/log.h"
#include "supervisord/base/progress.h"
#include "supervisord/jobs/heads.h"

#define SET_ASIDE_FOR (2 * SECOND)
#define JOBS_SKIPPED_MAX 8 /* if more are refused in a row, it is the lane that is at fault */

struct entry {
	struct lane lane;
	struct lane_place last; /* of the jobs that are skipped */
	int jobs;
	int64_t until;
};

static GList *entries;

static struct entry *
find(const struct lane *lane)
{
	for (GList *l = entries; l; l = l->next)
		if (lane_equal(&((struct entry *)l->data)->lane, lane))
			return l->data;
	return NULL;
}

void
set_aside_add(const struct lane *lane, const struct lane_place *job, const char *error)
{
	g_autofree char *activity = g_strconcat("starting jobs of queue ", lane->queue, NULL);
	struct entry *e = find(lane);

	ASSERT_WRITER_THREAD();
	if (!e) {
		e = g_new(struct entry, 1);
		*e = (struct entry){ lane_copy(lane), .until = steady_now() + SET_ASIDE_FOR };
		entries = g_list_prepend(entries, e);
	}
	e->jobs = job ? e->jobs + 1 : JOBS_SKIPPED_MAX;
	if (job)
		e->last = *job;
	if (progress_failed(activity, steady_now(), error))
		log_warn("%s failed, and will be tried again: %s", activity, error);
}

bool
set_aside_skip(const struct lane *lane, struct lane_place *from)
{
	const struct entry *e = find(lane);

	if (!e || e->jobs >= JOBS_SKIPPED_MAX)
		return !e;
	if (from->priority < e->last.priority ||
	    (from->priority == e->last.priority && from->turn <= e->last.turn))
		*from = (struct lane_place){ e->last.priority, e->last.turn + 1 };
	return true;
}

static void
entry_free(void *entry)
{
	lane_clear(&((struct entry *)entry)->lane);
	g_free(entry);
}

int64_t
set_aside_expire(void)
{
	int64_t next = 0;

	for (GList *l = entries, *following; l; l = following) {
		struct entry *e = l->data;

		following = l->next;
		if (e->until > steady_now()) {
			next = next ? MIN(next, e->until) : e->until;
			continue;
		}
		heads_note(&e->lane, INT64_MIN, 0);
		entries = g_list_delete_link(entries, l);
		entry_free(e);
	}
	return next;
}

void
set_aside_free(void)
{
	g_clear_list(&entries, entry_free);
}
