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

static int
by_lane(const void *pa, const void *pb)
{
	const struct lane *a = pa, *b = pb;
	int order = strcmp(a->queue, b->queue);

	if (order == 0)
		order = strcmp(a->host, b->host);
	return order ? order : strcmp(a->need, b->need);
}

/* The place of the first row that does not come before the lane. */
static guint
find_place(const GArray *tally, const struct lane *lane)
{
	guint low = 0, high = tally->len;

	while (low < high) {
		guint middle = low + (high - low) / 2;

		if (by_lane(&g_array_index(tally, struct tally, middle), lane) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static struct tally *
find_or_append_lane(GArray *tally, const struct lane *lane)
{
	guint i = find_place(tally, lane);

	if (i < tally->len && lane_equal(&g_array_index(tally, struct tally, i).lane, lane))
		return &g_array_index(tally, struct tally, i);
	return append_lane(tally, lane);
}

static void
change_free(void *change)
{
	lane_clear(change);
	g_free(change);
}

int64_t *
tally_changes(struct db *db, const struct lane *lane)
{
	if (!db->tally)
		db->tally = db_keep(db,
		    g_hash_table_new_full(lane_hash, lanes_are_equal, change_free, NULL),
		    (GDestroyNotify)g_hash_table_unref);

	struct tally *change = g_hash_table_lookup(db->tally, lane);

	if (!change) {
		change = g_new(struct tally, 1);
		*change = (struct tally){ lane_copy(lane) };
		g_hash_table_add(db->tally, change);
	}
	return change->jobs;
}

static GList *
list_changes(const struct db *db)
{
	return db->tally ? g_hash_table_get_keys(db->tally) : NULL;
}

void
tally_write(struct db *db)
{
	g_autoptr(GArray) cells = cells_new();
	g_autoptr(GList) changes = list_changes(db);
	size_t rows = 0;

	for (const GList *l = changes; l; l = l->next) {
		const struct tally *t = l->data;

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

/* Sorts the rows, and adds up those of one lane.  PostgreSQL would take far longer to sort them. */
static void
sort_and_merge(GArray *tally)
{
	struct tally *rows = (struct tally *)tally->data;
	guint kept = 0;

	g_array_sort(tally, by_lane);
	for (guint i = 0; i < tally->len; i++) {
		struct tally row = rows[i];

		rows[i].lane = (struct lane){ 0 };
		if (kept == 0 || !lane_equal(&rows[kept - 1].lane, &row.lane)) {
			rows[kept++] = row;
			continue;
		}
		for (int state = 0; state < JOB_STATES; state++)
			rows[kept - 1].jobs[state] += row.jobs[state];
		lane_clear(&row.lane);
	}
	g_array_set_size(tally, kept);
}

GArray *
tally_read(struct db *db)
{
	GArray *tally = db_keep(db, tally_new(), (GDestroyNotify)g_array_unref);
	g_autoptr(GList) changes = list_changes(db);

	db_each(db, "tally_read", NULL, add_row, tally);
	for (const GList *l = changes; l; l = l->next) {
		const struct tally *change = l->data;

		memcpy(append_lane(tally, &change->lane)->jobs, change->jobs, sizeof change->jobs);
	}
	sort_and_merge(tally);
	return tally;
}

static void
visit_row(const struct cell *column, void *visit)
{
	(*(lane_visitor **)visit)(&(struct lane){ column[0].p, column[1].p, column[2].p });
}

void
tally_each_waiting_lane(struct db *db, lane_visitor *visit)
{
	g_autoptr(GList) changes = list_changes(db);

	db_each(db, "tally_waiting_lanes", NULL, visit_row, &visit);
	for (const GList *l = changes; l; l = l->next) {
		const struct tally *change = l->data;

		if (change->jobs[JOB_WAITING] > 0)
			visit(&change->lane);
	}
}

GHashTable *
tally_unwritten_by_queue(const struct db *db, enum job_state state)
{
	g_autoptr(GList) changes = list_changes(db);
	GHashTable *sums = g_hash_table_new(g_str_hash, g_str_equal);

	for (const GList *l = changes; l; l = l->next) {
		const struct tally *change = l->data;
		int sum = GPOINTER_TO_INT(g_hash_table_lookup(sums, change->lane.queue));

		g_hash_table_insert(
		    sums, (char *)change->lane.queue, GINT_TO_POINTER(sum + change->jobs[state]));
	}
	return sums;
}

/* The columns are those of a lane, and a count. */
static void
count_as_waiting(const struct cell *column, void *arg)
{
	GArray *tally = arg;
	struct lane lane = { column[0].p, column[1].p, column[2].p };
	int64_t *jobs = find_or_append_lane(tally, &lane)->jobs;

	jobs[JOB_RUNNING] -= column[3].n;
	jobs[JOB_WAITING] += column[3].n;
}

GArray *
tally_read_as_shown(struct db *db)
{
	GArray *tally = tally_read(db);

	if (tally_count(tally, NULL, JOB_RUNNING) > 0)
		db_each(db, "tally_ahead", NULL, count_as_waiting, tally);
	return tally;
}

static void
add_to_total(const struct cell *column, void *totals)
{
	int state = text_index(job_state_names, column[0].p);

	if (state >= 0)
		((int64_t *)totals)[state] += column[1].n;
}

void
tally_read_totals(struct db *db, const char *queue, int64_t totals[JOB_STATES])
{
	memset(totals, 0, JOB_STATES * sizeof *totals);
	if (queue)
		db_each(db, "tally_totals_of_queue", ARGS(TEXT(queue)), add_to_total, totals);
	else
		db_each(db, "tally_totals", NULL, add_to_total, totals);
}

void
tally_read_totals_as_shown(struct db *db, int64_t totals[JOB_STATES])
{
	memset(totals, 0, JOB_STATES * sizeof *totals);
	db_each(db, "tally_totals_as_shown", NULL, add_to_total, totals);
}

int64_t
tally_count(const GArray *tally, const char *queue, enum job_state state)
{
	guint first = queue ? find_place(tally, &(struct lane){ queue, "", "" }) : 0;
	int64_t sum = 0;

	for (guint i = first; i < tally->len; i++) {
		const struct tally *t = &g_array_index(tally, struct tally, i);

		if (queue && strcmp(t->lane.queue, queue) != 0)
			break;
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
