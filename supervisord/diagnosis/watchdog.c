#include "supervisord/diagnosis/watchdog.h"

#include <inttypes.h>

#include "lib/base/clock.h"
#include "supervisord/base/progress.h"
#include "supervisord/diagnosis/snapshot.h"
#include "supervisord/dispatch/queue.h"
#include "supervisord/dispatch/slots.h"
#include "supervisord/dispatch/workers.h"
#include "supervisord/jobs/groups.h"
#include "supervisord/jobs/limits.h"
#include "supervisord/jobs/local_host.h"
#include "supervisord/jobs/need.h"
#include "supervisord/jobs/worker_info.h"
#include "supervisord/store/cell.h"
#include "supervisord/store/lane.h"
#include "supervisord/store/op.h"
#include "supervisord/store/store.h"
#include "supervisord/store/tally.h"

#define PERIOD (3 * SECOND)
#define COST_FACTOR 10	     /* the pause is at least this many times as long as the read */
#define OVERDUE (6 * SECOND) /* for a delayed job or a tick; another host may get the first 5 s */
#define STANDSTILL (8 * SECOND) /* shorter waits happen on a store that is merely busy */
#define LANES_MAX 50

struct watch {
	struct op op;
	GPtrArray
	    *idle_workers;  /* struct worker_info of those that have had a free slot throughout */
	GHashTable *fronts; /* the activity that should move each, by a key that names the row */
};

static GHashTable *first_seen; /* steady times, by those keys */
static GHashTable *reported;   /* the activities that the last round found standing still */
static bool in_flight;
static int64_t last_began, next_at;

static bool
has_idle_worker(const struct watch *w, const struct lane *lane)
{
	for (guint i = 0; i < w->idle_workers->len; i++)
		if (worker_serves(w->idle_workers->pdata[i], lane))
			return true;
	return false;
}

static void
read_lanes(struct db *db, struct watch *w)
{
	const char *host = local_host_for(db)->host;
	const GArray *tally = tally_read(db);
	GTree *limits = limits_read_all(db);

	for (guint i = 0; i < tally->len && g_hash_table_size(w->fronts) < LANES_MAX; i++) {
		const struct tally *t = &g_array_index(tally, struct tally, i);
		const struct lane *lane = &t->lane;

		if (t->jobs[JOB_WAITING] <= 0 || !lane_is_on(lane, host) ||
		    !has_idle_worker(w, lane) ||
		    limits_allowance(db, g_tree_lookup(limits, lane->queue), tally).jobs <= 0)
			continue;
		struct waiting_job first = lane_first_job(db, lane, INT64_MIN);
		if (first.id &&
		    group_allowance_of(db, g_tree_lookup(limits, lane->queue), first.id).jobs > 0)
			g_hash_table_insert(w->fronts,
			    g_strdup_printf(
				"job %" PRId64 " has a free slot and has not started", first.id),
			    g_strconcat("serving queue ", lane->queue, NULL));
	}
}

static void
read_front(
    struct db *db, struct watch *w, const char *statement, const char *activity, const char *what)
{
	g_autoptr(json_t) row = db_row(db, statement, ARGS(INT(db->now - OVERDUE)));

	if (row)
		g_hash_table_insert(
		    w->fronts, g_strconcat(get_str(row, "name"), what, NULL), g_strdup(activity));
}

static void
run_watch(struct db *db, struct op *op)
{
	struct watch *w = (struct watch *)op;

	g_hash_table_remove_all(w->fronts);
	if (w->idle_workers->len > 0)
		read_lanes(db, w);
	read_front(
	    db, w, "first_overdue_job", "serving delayed jobs", " is due and is still delayed");
	read_front(db, w, "first_recheck", "serving blocked jobs", " has not been looked at again");
	read_front(db, w, "first_followup", "serving workflows", " has not been followed up");
	read_front(
	    db, w, "first_overdue_schedule", "serving schedules", " is due and has not fired");
}

static void
report_standstill(const char *activity, const char *what, int64_t since)
{
	g_autofree char *error = g_strconcat(
	    what, store_is_shared() ? "; another transaction may have its row locked" : "", NULL);

	progress_failed(activity, since, error);
}

/* Takes over the new set. */
static void
replace_reported(GHashTable *stuck)
{
	GHashTableIter iter;
	void *activity;

	if (reported) {
		for (g_hash_table_iter_init(&iter, reported);
		    g_hash_table_iter_next(&iter, &activity, NULL);)
			if (!stuck || !g_hash_table_contains(stuck, activity))
				progress_resumed(activity);
		g_hash_table_unref(reported);
	}
	reported = stuck;
}

static void
watch_done(struct op *op)
{
	const struct watch *w = (struct watch *)op;
	GHashTable *seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	GHashTable *stuck = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	int64_t now = steady_now();
	GHashTableIter iter;
	void *what, *activity;

	for (g_hash_table_iter_init(&iter, w->fronts);
	    !op->error && g_hash_table_iter_next(&iter, &what, &activity);) {
		const int64_t *before = first_seen ? g_hash_table_lookup(first_seen, what) : NULL;
		int64_t since = before ? *before : now;

		g_hash_table_insert(seen, g_strdup(what), g_memdup2(&since, sizeof since));
		if (now - since < STANDSTILL)
			continue;
		report_standstill(activity, what, since);
		g_hash_table_add(stuck, g_strdup(activity));
	}
	replace_reported(stuck);
	g_clear_pointer(&first_seen, g_hash_table_unref);
	first_seen = seen;
	in_flight = false;
	next_at = now + CLAMP(COST_FACTOR * (now - last_began), PERIOD, 2 * PERIOD) - 100;
}

static void
watch_clear(struct op *op)
{
	struct watch *w = (struct watch *)op;

	g_ptr_array_unref(w->idle_workers);
	g_hash_table_unref(w->fronts);
}

/* An idle supervisor on SQLite should sleep, and only its own writes can give it work. */
static bool
may_have_work(void)
{
	static uint64_t seen_writes;
	bool changed = seen_writes != store_write_count();

	seen_writes = store_write_count();
	return changed || store_is_shared() || (first_seen && g_hash_table_size(first_seen) > 0);
}

static void
on_tick(void)
{
	static const struct op_type type = { THREAD_READER, run_watch, .done = watch_done,
		.clear = watch_clear };

	ASSERT_LOOP_THREAD();
	if (in_flight || steady_now() < next_at || store_error() || store_long_write() ||
	    !may_have_work())
		return;
	struct watch *w = op_new(&type, sizeof *w, NULL);

	w->idle_workers = worker_info_array_new();
	w->fronts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	for (const GList *l = workers_all(); l; l = l->next) {
		const struct worker *worker = l->data;

		if (worker->filled_at < last_began &&
		    (worker->offered[SLOT_USUAL] > 0 || worker_free_slots(worker, SLOT_USUAL) > 0))
			g_ptr_array_add(w->idle_workers, worker_info_ref(worker->info));
	}
	in_flight = true;
	last_began = steady_now();
	op_post(&w->op);
}

void
watchdog_start(void)
{
	queue_watch(&(struct queue_watcher){ .tick = on_tick });
}

void
watchdog_free(void)
{
	replace_reported(NULL);
	g_clear_pointer(&first_seen, g_hash_table_unref);
}
