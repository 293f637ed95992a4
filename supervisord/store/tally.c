#include <string.h>

#include "lib/base/text.h"
#include "supervisord/store/tally.h"

static GArray *
tally_new(void)
{
	GArray *tally = g_array_new(false, false, sizeof(struct tally));

	g_array_set_clear_func(tally, (GDestroyNotify)lane_clear);
	return tally;
}

static struct tally *
append_lane(GArray *tally, const struct lane *lane)
{
	struct tally row = { lane_copy(lane) };

	g_array_append_val(tally, row);
	return &g_array_index(tally, struct tally, tally->len - 1);
}

static struct tally *
find_or_append_lane(GArray *tally, const struct lane *lane)
{
	for (guint i = tally->len; i-- > 0;)
		if (lane_equal(&g_array_index(tally, struct tally, i).lane, lane))
			return &g_array_index(tally, struct tally, i);
	return append_lane(tally, lane);
}

int64_t *
tally_changes(struct db *db, const struct lane *lane)
{
	if (!db->tally)
		db->tally = db_keep(db, tally_new(), (GDestroyNotify)g_array_unref);
	return find_or_append_lane(db->tally, lane)->jobs;
}

void
tally_write(struct db *db)
{
	g_autoptr(GArray) cells = cells_new();
	size_t rows = 0;

	for (guint i = 0; db->tally && i < db->tally->len; i++) {
		const struct tally *t = &g_array_index(db->tally, struct tally, i);

		for (int state = 0; state < JOB_STATES; state++) {
			if (t->jobs[state] == 0)
				continue;
			cells_add(cells,
			    ARGS(TEXT(t->lane.queue), TEXT(t->lane.host), TEXT(t->lane.need),
				TEXT(job_state_names[state]), INT(t->jobs[state])));
			rows++;
		}
	}
	db_many(db, "tally_add", cells, rows, NULL);
}

/* The rows come sorted by lane. */
static void
add_row(const struct cell *column, void *arg)
{
	GArray *tally = arg;
	struct lane lane = { column[0].p, column[1].p, column[2].p };
	struct tally *last =
	    tally->len ? &g_array_index(tally, struct tally, tally->len - 1) : NULL;
	int state = text_index(job_state_names, column[3].p);

	if (!last || !lane_equal(&last->lane, &lane))
		last = append_lane(tally, &lane);
	if (state >= 0)
		last->jobs[state] = column[4].n;
}

GArray *
tally_read(struct db *db)
{
	GArray *tally = db_keep(db, tally_new(), (GDestroyNotify)g_array_unref);

	db_each(db, "tally_read", NULL, add_row, tally);
	for (guint i = 0; db->tally && i < db->tally->len; i++) {
		const struct tally *change = &g_array_index(db->tally, struct tally, i);
		struct tally *sum = find_or_append_lane(tally, &change->lane);

		for (int state = 0; state < JOB_STATES; state++)
			sum->jobs[state] += change->jobs[state];
	}
	return tally;
}

int64_t
tally_count(const GArray *tally, const char *queue, enum job_state state)
{
	int64_t sum = 0;

	for (guint i = 0; i < tally->len; i++) {
		const struct tally *t = &g_array_index(tally, struct tally, i);

		if (!queue || strcmp(t->lane.queue, queue) == 0)
			sum += t->jobs[state];
	}
	return sum;
}

json_t *
tally_counts(const GArray *tally, const char *queue)
{
	json_t *counts = json_object();

	for (int state = 0; state < JOB_STATES; state++)
		set_int(counts, job_state_names[state], tally_count(tally, queue, state));
	return counts;
}
