#include "supervisord/jobs/attempt_sums.h"

#include "lib/base/clock.h"
#include "supervisord/jobs/local_host.h"

#define FORGET_EVERY 100 /* rows that are written */

struct sum {
	int64_t attempts, succeeded, failed, total_ms, max_ms;
};

GHashTable *
attempt_sums_new(void)
{
	return g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
}

static bool
is_failure(enum outcome outcome)
{
	return outcome == OUTCOME_FAILED || outcome == OUTCOME_TIMED_OUT ||
	    outcome == OUTCOME_UNRECOVERABLE || outcome == OUTCOME_STALLED ||
	    outcome == OUTCOME_EVICTED;
}

void
attempt_sums_add(GHashTable *sums, const char *name, enum outcome outcome, int64_t duration)
{
	struct sum *sum = g_hash_table_lookup(sums, name);

	if (!sum) {
		sum = g_new0(struct sum, 1);
		g_hash_table_insert(sums, (char *)name, sum);
	}
	sum->attempts++;
	sum->succeeded += outcome == OUTCOME_SUCCEEDED;
	sum->failed += is_failure(outcome);
	sum->total_ms += duration;
	sum->max_ms = MAX(sum->max_ms, duration);
}

/* Old rows are removed a little faster than new ones can come. */
static void
forget_old_sums(struct db *db, size_t written)
{
	static _Thread_local int64_t owed;

	owed += (int64_t)written;
	if (owed < FORGET_EVERY)
		return;
	db_send(db, "stats_forget", ARGS(INT(db->now - DAY), INT(2 * owed)));
	owed = 0;
}

void
attempt_sums_write(struct db *db, GHashTable *sums)
{
	const char *writer = db_printf(db, "%s %d", local_host_for(db)->node, db->thread);
	g_autoptr(GArray) cells = cells_new();
	GHashTableIter i;
	void *name, *value;

	for (g_hash_table_iter_init(&i, sums); g_hash_table_iter_next(&i, &name, &value);) {
		const struct sum *s = value;

		cells_add(cells,
		    ARGS(TEXT(name), TEXT(writer), INT(s->attempts), INT(s->succeeded),
			INT(s->failed), INT(s->total_ms), INT(s->max_ms), INT(db->now)));
	}
	db_many(db, "stats_add", cells, g_hash_table_size(sums), NULL);
	forget_old_sums(db, g_hash_table_size(sums));
}
