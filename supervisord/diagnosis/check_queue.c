/*
 * doctor's queue_health: work that no worker can take, jobs that run long, and backlogs that stay.
 */
#include <inttypes.h>
#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "supervisord/diagnosis/check.h"
#include "supervisord/diagnosis/checks.h"
#include "supervisord/diagnosis/deadlock.h"
#include "supervisord/diagnosis/explain.h"
#include "supervisord/diagnosis/snapshot.h"
#include "supervisord/store/cell.h"
#include "supervisord/store/lane.h"
#include "supervisord/store/tally.h"

#define LONG_RUN HOUR
#define RECENTLY (5 * MINUTE)
#define SAMPLE 20000 /* jobs looked at in one place, to bound the cost */
#define LANES_SAMPLED 200

/* The jobs of one name in one queue, over all its lanes. */
struct backlog {
	const char *name;
	int64_t jobs;
	int64_t first_id;
	int64_t recent; /* how many of them began to wait RECENTLY */
	bool partial;	/* there are more than were looked at */
};

/* From the most serious to the least. */
enum problem_kind {
	UNSERVED,
	LONG_RUNNING,
	BACKLOG
};

struct problem {
	enum problem_kind kind;
	int64_t size; /* in jobs or milliseconds */
	const struct lane *lane;
	const struct running_job *job;
	const struct backlog *backlog;
};

struct inspection {
	const struct snapshot *s;
	int64_t threshold, sample;
	GArray *problems;
	GTree *ended; /* backlogs of the jobs that ended RECENTLY; read when first needed */
};

static void
add_problem(struct inspection *in, struct problem problem)
{
	g_array_append_val(in->problems, problem);
}

static GTree *
backlogs_new(struct db *db)
{
	return db_keep(db, g_tree_new((GCompareFunc)g_strcmp0), (GDestroyNotify)g_tree_unref);
}

struct reading {
	struct db *db;
	GTree *backlogs;
	bool partial;
};

/* The columns are name, queue, jobs, id and fresh. */
static void
add_to_backlog(const struct cell *column, void *arg)
{
	struct reading *r = arg;
	const char *name = column[0].p, *queue = column[1].p;
	const char *key = db_printf(r->db, "%zu:%s%s", strlen(name), name, queue);
	struct backlog *b = g_tree_lookup(r->backlogs, key);

	if (!b) {
		b = db_keep(r->db, g_new(struct backlog, 1), g_free);
		*b = (struct backlog){ db_copy_text(r->db, &column[0]), .first_id = column[3].n };
		g_tree_insert(r->backlogs, (char *)key, b);
	}
	b->jobs += column[2].n;
	b->recent += column[4].n;
	b->partial |= r->partial;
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
check_lanes(struct inspection *in)
{
	GPtrArray *served = g_ptr_array_new();

	for (guint i = 0; i < in->s->tally->len; i++) {
		struct tally *t = &g_array_index(in->s->tally, struct tally, i);

		if (t->jobs[JOB_WAITING] <= 0)
			continue;

		enum reason reason = lane_status(in->s, &t->lane).reason;

		if (reason == REASON_NO_WORKER || reason == REASON_HOST_ABSENT)
			add_problem(
			    in, (struct problem){ UNSERVED, t->jobs[JOB_WAITING], &t->lane });
		else
			g_ptr_array_add(served, t);
	}
	g_ptr_array_sort(served, by_most_waiting);
	return served;
}

static GTree *
read_lane_backlogs(struct inspection *in, const GPtrArray *lanes)
{
	struct db *db = in->s->db;
	GTree *backlogs = backlogs_new(db);
	int64_t budget = 5 * in->sample;

	for (guint i = 0; i < MIN(lanes->len, LANES_SAMPLED) && budget > 0; i++) {
		const struct tally *t = lanes->pdata[i];

		db_each(db, "lane_backlogs",
		    ARGS(TEXT(t->lane.queue), TEXT(t->lane.host), TEXT(t->lane.need),
			INT(INT64_MIN), INT(INT64_MIN), INT(in->sample), INT(db->now - RECENTLY)),
		    add_to_backlog,
		    &(struct reading){ db, backlogs, t->jobs[JOB_WAITING] > in->sample });
		budget -= MIN(t->jobs[JOB_WAITING], in->sample);
	}
	return backlogs;
}

static GTree *
read_lock_backlogs(struct inspection *in, int64_t blocked)
{
	struct db *db = in->s->db;
	GTree *backlogs = backlogs_new(db);

	if (blocked > in->threshold)
		db_each(db, "lock_backlogs", ARGS(INT(in->sample), INT(db->now - RECENTLY)),
		    add_to_backlog, &(struct reading){ db, backlogs, blocked > in->sample });
	return backlogs;
}

/* It drains if more of its jobs end than arrive, or if some end and all of it has just arrived. */
static bool
is_draining(struct inspection *in, const char *key, const struct backlog *b)
{
	struct db *db = in->s->db;

	if (!in->ended) {
		in->ended = backlogs_new(db);
		db_each(db, "recently_ended", ARGS(INT(db->now - RECENTLY), INT(in->sample)),
		    add_to_backlog, &(struct reading){ db, in->ended });
	}
	const struct backlog *ended = g_tree_lookup(in->ended, key);
	return ended && (ended->jobs > b->recent || b->recent == b->jobs);
}

static void
check_backlogs(struct inspection *in, GTree *backlogs)
{
	for (GTreeNode *n = g_tree_node_first(backlogs); n; n = g_tree_node_next(n)) {
		const struct backlog *b = g_tree_node_value(n);

		if (b->jobs > in->threshold && !is_draining(in, g_tree_node_key(n), b))
			add_problem(in, (struct problem){ BACKLOG, b->jobs, .backlog = b });
	}
}

static void
check_running_jobs(struct inspection *in)
{
	for (guint i = 0; i < in->s->running->len; i++) {
		const struct running_job *job =
		    &g_array_index(in->s->running, struct running_job, i);
		int64_t age = in->s->db->now - job->started_at;

		if (age > LONG_RUN)
			add_problem(in, (struct problem){ LONG_RUNNING, age, .job = job });
	}
}

static int
by_severity(const void *a, const void *b)
{
	const struct problem *x = a, *y = b;

	if (x->kind != y->kind)
		return x->kind < y->kind ? -1 : 1;
	return (x->size < y->size) - (x->size > y->size);
}

static void
describe_problem(const struct snapshot *s, struct check *c, const struct problem *p)
{
	struct db *db = s->db;

	struct job *job;

	switch (p->kind) {
	case UNSERVED:
		check_add(c, STATUS_FAIL, "%" PRId64 " job%s in queue %s cannot start: %s", p->size,
		    plural(p->size), printable(db, p->lane->queue),
		    explain_lane(s, p->lane).message);
		break;
	case LONG_RUNNING:
		check_add(c, STATUS_WARN,
		    "job %" PRId64 " (%s) has run for %s on %s; if it is stuck: %s cancel %" PRId64,
		    p->job->id, printable(db, p->job->name), duration_text(p->size).s,
		    printable(db, p->job->ran_on), s->ctl, p->job->id);
		break;
	case BACKLOG:
		if (!(job = job_read(db, p->backlog->first_id)))
			break;
		check_add(c, STATUS_WARN,
		    "%s has %s%" PRId64 " job%s waiting in queue %s, not draining "
		    "(submit --max-waiting keeps duplicates out): %s",
		    printable(db, p->backlog->name), p->backlog->partial ? "at least " : "",
		    p->size, plural(p->size), printable(db, job->lane.queue),
		    explain_job(s, job).message);
		break;
	}
}

void
check_queue_health(struct check *c, const struct snapshot *s, int64_t waiting_threshold)
{
	g_autoptr(GArray) problems = g_array_new(false, false, sizeof(struct problem));

	struct inspection in = { s, waiting_threshold, MAX(SAMPLE, waiting_threshold + 1),
		problems };
	g_autoptr(GPtrArray) served = check_lanes(&in);
	struct deadlock deadlock = deadlock_any(s);

	if (deadlock.words)
		check_add(c, STATUS_FAIL, "%s: %s", deadlock.words, deadlock.command);
	check_running_jobs(&in);
	if (tally_count(s->tally, NULL, JOB_WAITING) > waiting_threshold)
		check_backlogs(&in, read_lane_backlogs(&in, served));
	check_backlogs(&in, read_lock_backlogs(&in, tally_count(s->tally, NULL, JOB_BLOCKED)));

	g_array_sort(problems, by_severity);
	for (guint i = 0; i < MIN(problems->len, FINDINGS_MAX); i++)
		describe_problem(s, c, &g_array_index(problems, struct problem, i));
	if (problems->len > FINDINGS_MAX)
		check_add(c, STATUS_WARN, "and %u more; for all that waits: %s why",
		    problems->len - FINDINGS_MAX, s->ctl);
	if (!c->lines)
		check_add(c, STATUS_OK, "%" PRId64 " running, %" PRId64 " waiting",
		    tally_count(s->tally, NULL, JOB_RUNNING),
		    tally_count(s->tally, NULL, JOB_WAITING));
}
