#include "supervisord/jobs/window.h"

#include <string.h>

#define SCAN_MAX 20000	 /* ids that are tried without an index, so that no statement runs long */
#define INDEXED_MIN 2000 /* entries that are read from an index at a time */
#define UNSORTED_MAX \
	20000 /* an index that is not in the order of ids is read whole, or not at all */

/* The statements that follow an index upwards and downwards. */
typedef const char *const directions[2];

static directions by_tag = { "tagged_oldest", "tagged_newest" };
static directions by_parent = { "children_oldest", "children_newest" };
static directions by_queue = { "of_queue_oldest", "of_queue_newest" };
static directions by_state = { "in_state_oldest", "in_state_newest" };
static directions by_scan = { "matches_oldest", "matches_newest" };

static const char *const unsorted[JOB_STATES] = {
	[JOB_WAITING] = "all_waiting",
	[JOB_RUNNING] = "all_running",
};

struct reading {
	struct db *db;
	struct window window;
	int64_t limit;
};

/* What an index has, from the window's beginning to the id end.  Without ids, it is of no use. */
struct stretch {
	GArray *ids;
	int64_t end;
};

static int64_t
far_end(const struct window *w)
{
	return w->newest_first ? w->from : w->to;
}

static int64_t
distance(const struct window *w, int64_t id)
{
	return w->newest_first ? w->to - id : id - w->from;
}

/* The statement returns ids in the window's order, and no more than the limit. */
static struct stretch
read_stretch(const struct reading *r, const directions statements, const struct cell *args)
{
	GArray *ids = db_keep(r->db, db_ids(r->db, statements[r->window.newest_first], args),
	    (GDestroyNotify)g_array_unref);

	return (struct stretch){ ids,
		ids->len < r->limit ? far_end(&r->window) :
				      g_array_index(ids, int64_t, ids->len - 1) };
}

static struct stretch
read_index(const struct reading *r, const directions statements, struct cell key)
{
	return read_stretch(
	    r, statements, ARGS(INT(r->window.from), INT(r->window.to), INT(r->limit), key));
}

static struct stretch
read_state(const struct reading *r, enum job_state state)
{
	if (!unsorted[state])
		return read_index(r, by_state, (struct cell)TEXT(job_state_names[state]));

	GArray *ids = db_keep(r->db, db_ids(r->db, unsorted[state], ARGS(INT(UNSORTED_MAX))),
	    (GDestroyNotify)g_array_unref);

	return (struct stretch){ ids->len < UNSORTED_MAX ? ids : NULL, far_end(&r->window) };
}

static struct stretch
read_states(const struct reading *r, unsigned states)
{
	struct stretch all = { db_array(r->db, sizeof(int64_t)), far_end(&r->window) };

	/* A job that is claimed ahead is stored as running and shown as waiting. */
	if (states & STATE_BIT(JOB_WAITING))
		states |= STATE_BIT(JOB_RUNNING);
	for (int state = 0; state < JOB_STATES; state++) {
		if (!(states & STATE_BIT(state)))
			continue;

		struct stretch s = read_state(r, state);

		if (!s.ids)
			return s;
		g_array_append_vals(all.ids, s.ids->data, s.ids->len);
		if (distance(&r->window, s.end) < distance(&r->window, all.end))
			all.end = s.end;
	}
	return all;
}

static struct stretch
scan(struct reading r, struct filter filter, int64_t span)
{
	struct window *w = &r.window;

	if (w->newest_first) {
		w->to = db_int(r.db, "id_below", ARGS(INT(w->to)), 0);
		w->from = MAX(w->from, w->to - span + 1);
	} else {
		w->from = db_int(r.db, "id_above", ARGS(INT(w->from)), w->to);
		w->to = w->from + MIN(w->to - w->from, span - 1);
	}
	return read_stretch(
	    &r, by_scan, ARGS(INT(w->from), INT(w->to), FILTER_CELLS(filter), INT(r.limit)));
}

/* Keeps the longer stretch.  Returns whether that is the whole window. */
static bool
keep_better(const struct reading *r, struct stretch *best, struct stretch s)
{
	bool is_whole = s.end == far_end(&r->window);
	int64_t to_beat = best->ids ? distance(&r->window, best->end) : 2 * r->limit;

	if (s.ids && (is_whole || distance(&r->window, s.end) > to_beat))
		*best = s;
	return s.ids && is_whole;
}

/* An index that has most of the jobs is no better than none. */
static struct stretch
read_best_index(const struct reading *r, const struct filter *f, int64_t wanted)
{
	struct stretch best = { NULL };

	if (f->tag && keep_better(r, &best, read_index(r, by_tag, (struct cell)TEXT(f->tag))))
		return best;
	if (f->parent &&
	    keep_better(r, &best, read_index(r, by_parent, (struct cell)INT(f->parent))))
		return best;
	if (f->queue && strcmp(f->queue, "default") != 0 &&
	    keep_better(r, &best, read_index(r, by_queue, (struct cell)TEXT(f->queue))))
		return best;
	if (!f->states || (f->state_bits & STATE_BIT(JOB_COMPLETED)))
		return best;
	if (f->state_bits & (STATE_BIT(JOB_WAITING) | STATE_BIT(JOB_RUNNING))) {
		/*
		 * The unsorted indexes cost too much to read for each page of a long run of
		 * matches.
		 */
		struct reading near = { r->db, r->window, wanted };
		struct stretch s = scan(near, *f, MIN(3 * wanted, SCAN_MAX));

		if (s.ids->len == wanted)
			return s;
	}
	keep_better(r, &best, read_states(r, f->state_bits));
	return best;
}

const GArray *
window_read(struct db *db, struct filter filter, struct window *w, int64_t wanted)
{
	struct stretch s =
	    read_best_index(&(struct reading){ db, *w, MAX(wanted, INDEXED_MIN) }, &filter, wanted);
	GArray *ids = db_array(db, sizeof(int64_t));

	if (!s.ids)
		s = scan((struct reading){ db, *w, wanted }, filter, SCAN_MAX);
	*(w->newest_first ? &w->from : &w->to) = s.end;
	for (guint i = 0; i < s.ids->len; i++) {
		int64_t id = g_array_index(s.ids, int64_t, i);

		if (id >= w->from && id <= w->to)
			g_array_append_val(ids, id);
	}
	return ids;
}

GArray *
window_oldest(struct db *db, struct filter filter, struct window w, int64_t most)
{
	GArray *all = g_array_new(false, false, sizeof(int64_t));

	for (int64_t last = w.to; all->len < most && !db->fault;
	    w = (struct window){ w.to + 1, last }) {
		const GArray *ids = window_read(db, filter, &w, most - all->len);
		g_autoptr(GArray) found =
		    db_ids(db, "filter_oldest", MATCH_ARGS(ids, filter, most - all->len));

		g_array_append_vals(all, found->data, found->len);
		if (w.to == last)
			break;
	}
	return all;
}
