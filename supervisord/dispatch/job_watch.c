#include "supervisord/dispatch/job_watch.h"

#include <sys/stat.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/timer.h"
#include "proto/files/dir.h"
#include "supervisord/base/single_flight.h"
#include "supervisord/jobs/local_host.h"
#include "supervisord/store/cell.h"
#include "supervisord/store/op.h"
#include "supervisord/store/store.h"

#define READ_GAP 2
#define READ_BACKOFF_FACTOR 4 /* the pause after a read, in multiples of its time */
#define PRECISION 100	      /* a change may be seen this fraction of the wait late */
#define FAULT_GAP 250

/* Nothing announces output, so it is looked for, and less often the longer there is none. */
#define OUTPUT_POLL_MIN 10
#define OUTPUT_POLL_MAX 250

/* A copy of a watch, for the store thread. */
struct entry {
	struct job_watch seen;
	bool unchanged;
};

struct look {
	struct op op;
	GArray *entries; /* by id */
	guint next;	 /* the first that no row has been matched with */
};

static GHashTable *watches; /* by serial */
static struct deadline next_look;
static struct single_flight looking;
static int64_t not_before;

/* The columns are id, state, attempt and queue, and the rows come by id. */
static void
compare_row(const struct cell *column, void *arg)
{
	struct look *look = arg;

	for (; look->next < look->entries->len; look->next++) {
		struct entry *e = &g_array_index(look->entries, struct entry, look->next);

		if (e->seen.id > column[0].n)
			break;
		e->unchanged = e->seen.id == column[0].n &&
		    (int)e->seen.state == text_index(job_state_names, column[1].p) &&
		    e->seen.attempt == column[2].n &&
		    (!e->seen.queue || g_str_equal(e->seen.queue, column[3].p));
	}
}

static bool
has_new_output(const char *dir, const struct job_watch *w)
{
	static const char *const streams[] = { "stdout", "stderr" };

	for (size_t i = 0; i < G_N_ELEMENTS(streams); i++) {
		g_autofree char *path = dir_output_path(dir, w->id, w->attempt, streams[i]);
		struct stat st;

		if (stat(path, &st) == 0 && st.st_size > w->offsets[i])
			return true;
	}
	return false;
}

static void
run_look(struct db *db, struct op *op)
{
	struct look *look = (struct look *)op;
	g_autoptr(GArray) ids = g_array_new(false, false, sizeof(int64_t));

	for (guint i = 0; i < look->entries->len; i++)
		g_array_append_val(ids, g_array_index(look->entries, struct entry, i).seen.id);
	look->next = 0;
	db_each(db, "jobs_watched", ARGS(IDS(ids->data, ids->len)), compare_row, look);
	for (guint i = 0; i < look->entries->len; i++) {
		struct entry *e = &g_array_index(look->entries, struct entry, i);

		if (e->unchanged && e->seen.wants_output && e->seen.state == JOB_RUNNING)
			e->unchanged = !has_new_output(local_host_for(db)->dir, &e->seen);
	}
}

static void
look_in(int64_t ms)
{
	if (next_look.timer)
		deadline_no_later_than(&next_look, MAX(steady_now() + ms, not_before));
}

static void
look_done(struct op *op)
{
	const struct look *look = (struct look *)op;
	int64_t now = steady_now(), shortest_wait = INT64_MAX, output_poll = INT64_MAX;

	for (guint i = 0; watches && i < look->entries->len; i++) {
		const struct entry *e = &g_array_index(look->entries, struct entry, i);
		struct job_watch *w = g_hash_table_lookup(watches, &e->seen.serial);
		int64_t waited = now - e->seen.began;

		if (w && !op->error && !e->unchanged) {
			job_watch_remove(w);
			w->on_change(w->arg);
		} else if (w && w->wants_output) {
			output_poll =
			    MIN(output_poll, CLAMP(waited, OUTPUT_POLL_MIN, OUTPUT_POLL_MAX));
		}
		shortest_wait = MIN(shortest_wait, waited);
	}
	not_before = now + READ_GAP + MIN(READ_BACKOFF_FACTOR * (now - op->posted_at), 2 * SECOND) +
	    MIN(shortest_wait / PRECISION, 100);
	if (single_flight_end(&looking) || op->error)
		look_in(op->error ? FAULT_GAP : 0);
	if (output_poll != INT64_MAX)
		look_in(output_poll);
}

static void
look_clear(struct op *op)
{
	GArray *entries = ((struct look *)op)->entries;

	for (guint i = 0; i < entries->len; i++)
		g_free((char *)g_array_index(entries, struct entry, i).seen.queue);
	g_array_unref(entries);
}

static int
by_id(const void *pa, const void *pb)
{
	const struct entry *a = pa, *b = pb;

	return (a->seen.id > b->seen.id) - (a->seen.id < b->seen.id);
}

static void
post_look(void)
{
	static const struct op_type type = { THREAD_READER, run_look, .done = look_done,
		.clear = look_clear };
	GHashTableIter iter;
	void *watch;

	if (g_hash_table_size(watches) == 0 || !single_flight_begin(&looking))
		return;

	struct look *look = op_new(&type, sizeof *look, NULL);

	look->entries = g_array_new(false, false, sizeof(struct entry));
	for (g_hash_table_iter_init(&iter, watches); g_hash_table_iter_next(&iter, NULL, &watch);) {
		struct entry e = { *(struct job_watch *)watch };

		e.seen.queue = g_strdup(e.seen.queue);
		g_array_append_val(look->entries, e);
	}
	g_array_sort(look->entries, by_id);
	op_post(&look->op);
}

void
job_watch_add(struct job_watch *w)
{
	static uint64_t last_serial;

	ASSERT_LOOP_THREAD();
	w->serial = ++last_serial;
	g_hash_table_insert(watches, &w->serial, w);
	/* The job may have changed since it was seen. */
	look_in(0);
}

void
job_watch_remove(struct job_watch *w)
{
	if (w->serial)
		g_hash_table_remove(watches, &w->serial);
	w->serial = 0;
}

void
job_watches_wake(void)
{
	if (watches && g_hash_table_size(watches) > 0)
		look_in(0);
}

void
job_watches_start(struct event_base *base)
{
	watches = g_hash_table_new(g_int64_hash, g_int64_equal);
	deadline_init(&next_look, base, post_look);
}

void
job_watches_close(void)
{
	deadline_clear(&next_look);
	g_clear_pointer(&watches, g_hash_table_unref);
}
