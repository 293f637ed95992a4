#include "supervisord/dispatch/starts.h"

#include "lib/base/clock.h"
#include "lib/base/timer.h"
#include "supervisord/store/op.h"
#include "supervisord/store/store.h"

#define DELAY 10 /* in which a short job ends, and so needs no write of its own */

struct starts {
	struct op op;
	GArray *ids, *times;
	int64_t *stored;
};

static GArray *unstored; /* ids of jobs */
static struct deadline next;

static void
remember(int64_t job, int64_t due)
{
	if (!unstored)
		return;
	g_array_append_val(unstored, job);
	deadline_no_later_than(&next, due);
}

void
starts_store_soon(const struct attempt *a)
{
	remember(a->id.job, steady_now() + DELAY);
}

static void
run_starts(struct db *db, struct op *op)
{
	struct starts *s = (struct starts *)op;
	g_autoptr(GArray) cells = cells_new();

	for (guint i = 0; i < s->ids->len; i++)
		cells_add(cells,
		    ARGS(INT(g_array_index(s->ids, int64_t, i)),
			INT(g_array_index(s->times, int64_t, i))));
	db_many(db, "starts_store", cells, s->ids->len, s->stored);
	db->news |= NEWS_ENDED; /* for a pause that waits to be answered */
}

/* A row may have been locked.  If its job has ended instead, the next try leaves it out. */
static void
starts_done(struct op *op)
{
	const struct starts *s = (struct starts *)op;

	for (guint i = 0; i < s->ids->len; i++)
		if (op->error || !s->stored[i])
			remember(g_array_index(s->ids, int64_t, i), steady_now() + 10 * DELAY);
}

static void
starts_clear(struct op *op)
{
	struct starts *s = (struct starts *)op;

	g_array_unref(s->ids);
	g_array_unref(s->times);
	g_free(s->stored);
}

static void
store_those_due(void)
{
	static const struct op_type type = { THREAD_WRITER, run_starts, .done = starts_done,
		.clear = starts_clear, .activity = "storing that jobs have started" };
	g_autoptr(GArray) ids = g_steal_pointer(&unstored);
	struct starts *s = op_new(&type, sizeof *s, NULL);
	int64_t now = steady_now();

	unstored = g_array_new(false, false, sizeof(int64_t));
	s->ids = g_array_new(false, false, sizeof(int64_t));
	s->times = g_array_new(false, false, sizeof(int64_t));
	for (guint i = 0; i < ids->len; i++) {
		const struct attempt *a = attempt_find(g_array_index(ids, int64_t, i), 1);

		if (!a || !a->job || a->phase == ATTEMPT_ENDED || a->never_began)
			continue;
		if (now - a->began < DELAY) {
			remember(a->id.job, now + DELAY);
			continue;
		}
		g_array_append_val(s->ids, a->id.job);
		g_array_append_val(s->times, a->job->started_at);
	}
	s->stored = g_new0(int64_t, s->ids->len);
	if (s->ids->len > 0)
		op_post(&s->op);
	else
		op_finish(&s->op);
}

void
starts_start(struct event_base *base)
{
	unstored = g_array_new(false, false, sizeof(int64_t));
	deadline_init(&next, base, store_those_due);
}

void
starts_close(void)
{
	deadline_clear(&next);
	g_clear_pointer(&unstored, g_array_unref);
}
