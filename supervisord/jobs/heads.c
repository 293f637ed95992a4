#include "supervisord/jobs/heads.h"

#include "lib/base/clock.h"
#include "supervisord/store/tally.h"

/* What a claim costs when nothing is amiss, in microseconds. */
#define USUAL_COST 3000
#define USUAL_COST_EACH 20
#define RESCAN_BACKOFF_FACTOR 20 /* the pause after a slow rescan, in multiples of its excess */

static GHashTable *heads;
static GPtrArray *chosen;   /* by the last claim */
static GHashTable *emptied; /* by it too */
static bool scanned, may_be_stale;
static unsigned faults;
static int64_t rescan_began, next_rescan, last_excess;

static void
head_free(void *p)
{
	lane_clear(p);
	g_free(p);
}

static void
create_heads(void)
{
	if (!heads)
		heads = g_hash_table_new_full(lane_hash, lanes_are_equal, head_free, NULL);
}

void
heads_note(const struct lane *lane, int64_t priority, int64_t turn)
{
	ASSERT_WRITER_THREAD();
	create_heads();

	struct head *h = g_hash_table_lookup(heads, lane);

	if (!h) {
		h = g_new(struct head, 1);
		*h = (struct head){ lane_copy(lane), .empty = true };
		g_hash_table_add(heads, h);
	}
	if (h->empty || priority < h->priority || (priority == h->priority && turn < h->turn)) {
		h->priority = priority;
		h->turn = turn;
	}
	h->was_empty = h->empty;
	h->empty = false;
	fronts_update(h);
}

/* It leaves out time on the network, since distance is no reason to rescan less often. */
static int64_t
work_clock(const struct db *db)
{
	return g_get_monotonic_time() - db->travel_time;
}

static void
note_beginning(const struct lane *lane)
{
	heads_note(lane, INT64_MIN, 0);
}

/* Forgets the heads, and starts each lane that has waiting jobs from its beginning. */
static void
rescan(struct db *db)
{
	rescan_began = work_clock(db);
	heads_free();
	tally_each_waiting_lane(db, note_beginning);
	scanned = true;
	may_be_stale = false;
}

/* Takes note of what the last claim did to its heads. */
static void
update_heads(void)
{
	GHashTableIter iter;
	void *head;

	if (!chosen)
		return;
	for (guint i = 0; i < chosen->len; i++) {
		fronts_update(chosen->pdata[i]);
		if (((struct head *)chosen->pdata[i])->empty)
			g_hash_table_add(emptied, chosen->pdata[i]);
	}
	for (g_hash_table_iter_init(&iter, emptied); g_hash_table_iter_next(&iter, &head, NULL);)
		if (((struct head *)head)->empty)
			g_hash_table_remove(heads, head);
	g_clear_pointer(&chosen, g_ptr_array_unref);
	g_clear_pointer(&emptied, g_hash_table_unref);
}

const GPtrArray *
heads_begin(
    struct db *db, bool others_changed, const GPtrArray *offers, lane_test *is_free, void *arg)
{
	ASSERT_WRITER_THREAD();
	update_heads();
	may_be_stale |= others_changed;
	rescan_began = 0;
	/* A claim that was rolled back has moved heads past jobs that still wait. */
	if (!scanned || faults != db->faults || (may_be_stale && steady_now() >= next_rescan)) {
		faults = db->faults;
		rescan(db);
	}
	create_heads();
	emptied = g_hash_table_new(NULL, NULL);
	chosen = fronts_choose(db, heads, offers, is_free, arg, emptied);
	return chosen;
}

/* It takes two slow rescans in a row, or one hiccup would hide others' jobs for seconds. */
static void
put_off_rescan(int64_t excess)
{
	int64_t pause = RESCAN_BACKOFF_FACTOR * MIN(excess, last_excess) / 1000;

	next_rescan = steady_now() + CLAMP(pause, 0, 10 * SECOND);
	last_excess = excess;
}

int64_t
heads_end(const struct db *db, size_t claimed)
{
	if (rescan_began)
		put_off_rescan(work_clock(db) - rescan_began - USUAL_COST -
		    USUAL_COST_EACH * (int64_t)claimed);
	return may_be_stale ? next_rescan : 0;
}

void
heads_free(void)
{
	fronts_free();
	g_clear_pointer(&chosen, g_ptr_array_unref);
	g_clear_pointer(&emptied, g_hash_table_unref);
	g_clear_pointer(&heads, g_hash_table_unref);
}
