/* doctor's queue_health: work that nothing can take, jobs that run long, and piles that stay. */
#include <string.h>

#include "lib/base/clock.h"
#include "supervisord/diagnosis/check.h"
#include "supervisord/diagnosis/explain.h"

#define LONG_RUN HOUR
#define RECENTLY (5 * MINUTE)
#define SAMPLE 20000 /* jobs looked at in one place, to bound the cost */
#define LANES_SAMPLED 200

/* From worst to least. */
enum ailment {
	UNSERVED,
	LONG_RUNNING,
	PILED_UP
};

struct symptom {
	enum ailment ailment;
	int64_t size; /* in jobs or milliseconds */
	const struct lane *lane;
	const json_t *row;
};

struct exam {
	const struct survey *s;
	int64_t threshold, sample;
	GArray *symptoms;
	json_t *ended; /* recently, as piles; read when first needed */
};

static void
note(struct exam *e, struct symptom symptom)
{
	g_array_append_val(e->symptoms, symptom);
}

static char *
pile_key(const json_t *row)
{
	const char *name = get_str(row, "name");

	return g_strdup_printf("%zu:%s%s", strlen(name), name, get_str(row, "queue"));
}

/* Piles are {name, queue, jobs, fresh, id, partial} by pile_key(), over all of a queue's lanes. */
static void
piles_add(json_t *piles, const json_t *rows, bool partial)
{
	json_t *row;
	size_t i;

	json_array_foreach (rows, i, row) {
		g_autofree char *key = pile_key(row);
		json_t *pile = json_object_get(piles, key);

		if (pile) {
			set_int(pile, "jobs", get_int(pile, "jobs", 0) + get_int(row, "jobs", 0));
			set_int(
			    pile, "fresh", get_int(pile, "fresh", 0) + get_int(row, "fresh", 0));
		} else {
			json_object_set_nocheck(piles, key, pile = row);
		}
		if (partial)
			set_bool(pile, "partial", true);
	}
}

static int
by_most_waiting(const void *a, const void *b)
{
	int64_t x = (*(const struct tally *const *)a)->jobs[JOB_WAITING];
	int64_t y = (*(const struct tally *const *)b)->jobs[JOB_WAITING];

	return (x < y) - (x > y);
}

/* Notes the lanes that nothing serves, and gives the others in which jobs wait, longest first. */
static GPtrArray *
examine_lanes(struct exam *e)
{
	GPtrArray *served = g_ptr_array_new();

	for (guint i = 0; i < e->s->tally->len; i++) {
		struct tally *t = &g_array_index(e->s->tally, struct tally, i);

		if (t->jobs[JOB_WAITING] <= 0)
			continue;

		enum reason reason = lane_prospect(e->s, &t->lane).reason;

		if (reason == REASON_NO_WORKER || reason == REASON_HOST_ABSENT)
			note(e, (struct symptom){ UNSERVED, t->jobs[JOB_WAITING], &t->lane });
		else
			g_ptr_array_add(served, t);
	}
	g_ptr_array_sort(served, by_most_waiting);
	return served;
}

static json_t *
waiting_piles(struct exam *e, const GPtrArray *lanes)
{
	struct db *db = e->s->db;
	json_t *piles = kept(db, json_object());
	int64_t budget = 5 * e->sample;

	for (guint i = 0; i < MIN(lanes->len, LANES_SAMPLED) && budget > 0; i++) {
		const struct tally *t = lanes->pdata[i];
		g_autoptr(json_t) rows = db_rows(db, "lane_piles",
		    ARGS(TEXT(t->lane.queue), TEXT(t->lane.host), TEXT(t->lane.need),
			INT(INT64_MIN), INT(INT64_MIN), INT(e->sample), INT(db->now - RECENTLY)));

		piles_add(piles, rows, t->jobs[JOB_WAITING] > e->sample);
		budget -= MIN(t->jobs[JOB_WAITING], e->sample);
	}
	return piles;
}

static json_t *
lock_piles(struct exam *e, int64_t blocked)
{
	struct db *db = e->s->db;
	json_t *piles = kept(db, json_object());

	if (blocked > e->threshold)
		piles_add(piles,
		    kept(db,
			db_rows(db, "lock_piles", ARGS(INT(e->sample), INT(db->now - RECENTLY)))),
		    blocked > e->sample);
	return piles;
}

/* A pile drains if its jobs are ending: faster than they come, unless all of it has just come. */
static bool
is_draining(struct exam *e, const char *key, const json_t *pile)
{
	struct db *db = e->s->db;

	if (!e->ended) {
		g_autoptr(json_t) rows =
		    db_rows(db, "recently_ended", ARGS(INT(db->now - RECENTLY), INT(e->sample)));

		e->ended = kept(db, json_object());
		piles_add(e->ended, rows, false);
	}

	int64_t ended = get_int(json_object_get(e->ended, key), "jobs", 0);
	int64_t fresh = get_int(pile, "fresh", 0);

	return ended > fresh || (ended > 0 && fresh == get_int(pile, "jobs", 0));
}

static void
examine_piles(struct exam *e, json_t *piles)
{
	const char *key;
	json_t *pile;

	json_object_foreach (piles, key, pile) {
		int64_t jobs = get_int(pile, "jobs", 0);

		if (jobs > e->threshold && !is_draining(e, key, pile))
			note(e, (struct symptom){ PILED_UP, jobs, .row = pile });
	}
}

static void
examine_running(struct exam *e)
{
	json_t *job;
	size_t i;

	json_array_foreach (e->s->running, i, job) {
		int64_t age = e->s->db->now - get_int(job, "started_at", 0);

		if (age > LONG_RUN)
			note(e, (struct symptom){ LONG_RUNNING, age, .row = job });
	}
}

static int
by_gravity(const void *a, const void *b)
{
	const struct symptom *x = a, *y = b;

	if (x->ailment != y->ailment)
		return x->ailment < y->ailment ? -1 : 1;
	return (x->size < y->size) - (x->size > y->size);
}

static void
report(const struct survey *s, struct check *c, const struct symptom *y)
{
	struct db *db = s->db;
	const char *name = shown(db, get_str(y->row, "name"));
	int64_t id = get_int(y->row, "id", 0);
	struct job *job;

	switch (y->ailment) {
	case UNSERVED:
		check_add(c, STATUS_FAIL, "%" PRId64 " job%s in queue %s cannot start: %s", y->size,
		    plural(y->size), shown(db, y->lane->queue), explain_lane(s, y->lane).message);
		break;
	case LONG_RUNNING:
		check_add(c, STATUS_WARN,
		    "job %" PRId64 " (%s) has run for %s on %s; if it is stuck: %s cancel %" PRId64,
		    id, name, duration_text(y->size).s, shown(db, get_str(y->row, "ran_on")),
		    s->ctl, id);
		break;
	case PILED_UP:
		if (!(job = job_read(db, id)))
			break;
		check_add(c, STATUS_WARN,
		    "%s has %s%" PRId64 " job%s waiting in queue %s, not draining "
		    "(submit --max-waiting keeps duplicates out): %s",
		    name, get_bool(y->row, "partial") ? "at least " : "", y->size, plural(y->size),
		    shown(db, job->lane.queue), explain_job(s, job).message);
		break;
	}
}

json_t *
check_queue_health(const struct survey *s, int64_t threshold)
{
	g_autoptr(GArray) symptoms = g_array_new(false, false, sizeof(struct symptom));
	g_autoptr(json_t) counts = tally_counts(s->tally, NULL);
	struct exam e = { s, threshold, MAX(SAMPLE, threshold + 1), symptoms };
	g_autoptr(GPtrArray) served = examine_lanes(&e);
	struct check c = { "queue_health" };

	examine_running(&e);
	if (get_int(counts, "waiting", 0) > threshold)
		examine_piles(&e, waiting_piles(&e, served));
	examine_piles(&e, lock_piles(&e, get_int(counts, "blocked", 0)));

	g_array_sort(symptoms, by_gravity);
	for (guint i = 0; i < MIN(symptoms->len, WORST); i++)
		report(s, &c, &g_array_index(symptoms, struct symptom, i));
	if (symptoms->len > WORST)
		check_add(&c, STATUS_WARN, "and %u more; for all that waits: %s why",
		    symptoms->len - WORST, s->ctl);
	if (!c.lines)
		check_add(&c, STATUS_OK, "%" PRId64 " running, %" PRId64 " waiting",
		    get_int(counts, "running", 0), get_int(counts, "waiting", 0));
	return check_finish(&c);
}
