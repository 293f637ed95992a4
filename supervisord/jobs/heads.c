#include "supervisord/jobs/heads.h"

#include "lib/base/clock.h"
#include "supervisord/store/tally.h"

/* What a claim costs when nothing is amiss, in microseconds. */
#define USUAL_COST 3000
#define USUAL_COST_EACH 20
#define RESCAN_BACKOFF_FACTOR 20 /* the pause after a slow rescan, in multiples of its excess */

static GHashTable *heads;
static bool scanned, may_be_stale;
static unsigned faults;
static int64_t rescan_began, next_rescan;

static guint
hash_lane(const void *p)
{
	const struct lane *lane = p;

	return g_str_hash(lane->queue) * 31 + g_str_hash(lane->need) + g_str_hash(lane->host);
}

static gboolean
same_lane(const void *a, const void *b)
{
	return lane_equal(a, b);
}

static void
head_free(void *p)
{
	lane_clear(p);
	g_free(p);
}

void
heads_note(const struct lane *lane, int64_t priority, int64_t turn)
{
	ASSERT_WRITER_THREAD();
	if (!heads)
		heads = g_hash_table_new_full(hash_lane, same_lane, head_free, NULL);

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
	h->empty = false;
}

/* Forgets the heads, and starts each lane that has waiting jobs from its beginning. */
static void
rescan(struct db *db)
{
	rescan_began = g_get_monotonic_time();

	GArray *tally = tally_read(db);

	heads_free();
	for (guint i = 0; i < tally->len; i++)
		if (g_array_index(tally, struct tally, i).jobs[JOB_WAITING] > 0)
			heads_note(&g_array_index(tally, struct tally, i).lane, INT64_MIN, 0);
	scanned = true;
	may_be_stale = false;
}

GPtrArray *
heads_begin(struct db *db, bool others_changed)
{
	ASSERT_WRITER_THREAD();
	GPtrArray *list = g_ptr_array_new();
	GHashTableIter i;
	void *head;

	may_be_stale |= others_changed;
	rescan_began = 0;
	/* A claim that was rolled back has moved heads past jobs that still wait. */
	if (!scanned || faults != db->faults || (may_be_stale && steady_now() >= next_rescan)) {
		faults = db->faults;
		rescan(db);
	}
	if (!heads)
		return list;
	for (g_hash_table_iter_init(&i, heads); g_hash_table_iter_next(&i, &head, NULL);)
		if (((struct head *)head)->empty)
			g_hash_table_iter_remove(&i);
		else
			g_ptr_array_add(list, head);
	return list;
}

int64_t
heads_end(size_t claimed)
{
	int64_t excess =
	    g_get_monotonic_time() - rescan_began - USUAL_COST - USUAL_COST_EACH * (int64_t)claimed;

	if (rescan_began)
		next_rescan =
		    steady_now() + CLAMP(RESCAN_BACKOFF_FACTOR * excess / 1000, 0, 10 * SECOND);
	return may_be_stale ? next_rescan : 0;
}

void
heads_free(void)
{
	g_clear_pointer(&heads, g_hash_table_unref);
}
