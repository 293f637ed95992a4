#include <string.h>

#include "lib/base/clock.h"
#include "supervisord/jobs/claim.h"
#include "supervisord/jobs/heads.h"
#include "supervisord/jobs/limits.h"
#include "supervisord/jobs/local_host.h"
#include "supervisord/jobs/roster.h"
#include "supervisord/store/tally.h"

#define CONTENDED_RETRY 5

/* What a queue with limits may still start in this round. */
struct budget {
	const json_t *limits;
	int64_t jobs, spent, more_at;
};

/* A lane that some offer serves. */
struct source {
	struct head *head;
	GPtrArray *takers; /* struct offer */
	struct offer *latest;
	struct budget *budget;
	int64_t quota;
	bool exhausted; /* a quota's worth is all that it has */
};

struct round {
	struct db *db;
	local_host_t *local;
	struct claim *result;
	GPtrArray *offers;
	GArray *sources;
	json_t *queues;
	GHashTable *budgets;
};

static void
retry_in(struct round *r, int64_t ms)
{
	int64_t at = steady_now() + ms;

	r->result->retry_at = r->result->retry_at ? MIN(r->result->retry_at, at) : at;
}

/* Hosts take turns at a queue with limits, and count only once it is theirs. */
static struct budget *
budget_for(struct round *r, const char *queue)
{
	const json_t *limits = limits_find(r->queues, queue);
	struct budget *b = limits ? g_hash_table_lookup(r->budgets, limits) : NULL;

	if (b || !limits)
		return b;
	b = g_new0(struct budget, 1);
	b->limits = limits;
	g_hash_table_insert(r->budgets, (void *)limits, b);
	if (get_int(limits, "paused", 0))
		return b;
	r->result->held = true;
	if (!db_int(r->db, "try_lock", ARGS(TEXT("queue"), TEXT(queue)), 0)) {
		retry_in(r, CONTENDED_RETRY);
		return b;
	}

	struct allowance a = limits_allow(r->db, limits, tally_read(r->db));

	b->jobs = a.jobs;
	b->more_at = a.more_at;
	return b;
}

static void
add_source(struct round *r, struct head *head)
{
	GPtrArray *takers = db_keep(r->db, g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref);
	struct source s = { head, takers };

	for (guint i = 0; i < r->offers->len && lane_is_on(&head->lane, r->local->host); i++) {
		struct offer *offer = r->offers->pdata[i];

		if (worker_serves(offer->abilities, &head->lane)) {
			g_ptr_array_add(takers, offer);
			s.quota += offer->slots;
		}
	}
	if (takers->len == 0) {
		r->result->unserved |= g_str_has_prefix(head->lane.need, "shell");
		return;
	}
	if (!r->queues && !r->db->no_queue_limits)
		r->queues = db_rows(r->db, "queues", NULL);
	if ((s.budget = budget_for(r, head->lane.queue)))
		s.quota = MIN(s.quota, s.budget->jobs);
	if (s.quota > 0)
		g_array_append_val(r->sources, s);
}

static int
room(const struct offer *offer)
{
	return offer ? offer->slots - (int)offer->jobs->len : 0;
}

/*
 * The offer with the most room left, so that workers share the load; or NULL.  Large ones take jobs
 * in stretches, whose results are cheaper to store.
 */
static struct offer *
roomiest(struct source *s)
{
	struct offer *best = NULL;

	for (guint i = 0; i < s->takers->len; i++)
		if (room(s->takers->pdata[i]) > room(best))
			best = s->takers->pdata[i];
	if (room(best) - room(s->latest) >= room(best) / 16)
		s->latest = best;
	return s->budget && s->budget->spent >= s->budget->jobs ? NULL : s->latest;
}

struct candidate {
	int64_t priority, turn;
	struct source *source;
	struct job *job; /* NULL while it is only looked at */
};

struct gathering {
	GArray *candidates;
	struct source *source;
	struct db *db;
};

static void
add_glimpse(const struct cell *column, void *arg)
{
	struct gathering *g = arg;
	struct candidate c = { column[0].n, column[1].n, g->source };

	g_array_append_val(g->candidates, c);
}

static void
add_job(const struct cell *column, void *arg)
{
	struct gathering *g = arg;
	struct job *job = job_from_row(column);
	struct candidate c = { job->priority, job->turn, g->source, job };

	/* Another host may have made it ready since this transaction began. */
	g->db->now = MAX(g->db->now, column[JOB_COLUMNS].n);
	g_array_append_val(g->candidates, c);
}

static int
by_order(const void *pa, const void *pb)
{
	const struct candidate *a = pa, *b = pb;

	if (a->priority != b->priority)
		return a->priority < b->priority ? -1 : 1;
	return (a->turn > b->turn) - (a->turn < b->turn);
}

/* Each source's quota of first jobs, merged.  A lane is empty until one of them is left behind. */
static GArray *
gather(struct round *r, const char *statement, row_fn *fn)
{
	struct gathering g = { g_array_new(false, false, sizeof(struct candidate)), .db = r->db };

	for (guint i = 0; i < r->sources->len; i++) {
		g.source = &g_array_index(r->sources, struct source, i);

		struct head *h = g.source->head;
		guint before = g.candidates->len;

		if (g.source->quota == 0)
			continue;
		db_each(r->db, statement,
		    ARGS(TEXT(h->lane.queue), TEXT(h->lane.host), TEXT(h->lane.need),
			INT(h->priority), INT(h->turn), INT(g.source->quota)),
		    fn, &g);
		g.source->exhausted = g.candidates->len - before < g.source->quota;
		h->empty = g.candidates->len == before;
	}
	if (r->sources->len > 1)
		g_array_sort(g.candidates, by_order);
	return g.candidates;
}

static bool
assign(const struct candidate *c)
{
	struct offer *offer = roomiest(c->source);

	if (!offer)
		return false;
	g_ptr_array_add(offer->jobs, c->job);
	if (c->source->budget)
		c->source->budget->spent++;
	return true;
}

/* With several lanes, a dry run on their keys says how many to lock and read from each. */
static void
share_out(struct round *r)
{
	g_autoptr(GArray) glimpses = gather(r, "lane_peek", add_glimpse);

	for (guint i = 0; i < r->sources->len; i++)
		g_array_index(r->sources, struct source, i).quota = 0;
	for (guint i = 0; i < glimpses->len; i++) {
		struct candidate *c = &g_array_index(glimpses, struct candidate, i);

		c->source->quota += assign(c);
	}
	for (guint i = 0; i < r->offers->len; i++)
		g_ptr_array_set_size(((struct offer *)r->offers->pdata[i])->jobs, 0);
	for (guint i = 0; i < r->sources->len; i++)
		if (g_array_index(r->sources, struct source, i).budget)
			g_array_index(r->sources, struct source, i).budget->spent = 0;
}

static void
start(struct round *r, struct job **jobs, size_t n)
{
	jobs_start(r->db, jobs, n, r->local->node, r->local->host);
	for (size_t i = 0; i < n; i++)
		audit_add(r->db->audit, AUDIT_JOBS, "claimed", NULL,
		    A_FIELDS(A_INT("job_id", jobs[i]->id), A_STR("name", jobs[i]->name),
			A_INT("attempt", jobs[i]->attempt)));
}

static size_t
take(struct round *r)
{
	g_autoptr(GArray) candidates = gather(r, "lane_read_for_update", add_job);
	g_autoptr(GPtrArray) taken = g_ptr_array_sized_new(candidates->len);

	for (guint i = 0; i < candidates->len; i++) {
		struct candidate *c = &g_array_index(candidates, struct candidate, i);

		if (!assign(c)) {
			c->source->exhausted = false;
			job_free(c->job);
			continue;
		}
		c->source->head->priority = c->priority;
		c->source->head->turn = c->turn;
		g_ptr_array_add(taken, c->job);
	}
	start(r, (struct job **)taken->pdata, taken->len);
	for (guint i = 0; i < r->sources->len; i++) {
		struct source *s = &g_array_index(r->sources, struct source, i);

		s->head->empty |= s->quota > 0 && s->exhausted;
		/* Another host was first to the jobs that were counted on, and slots are left. */
		if (r->sources->len > 1 && s->quota > 0 && s->exhausted)
			retry_in(r, 0);
	}
	return taken->len;
}

static void
spend(void *limits, void *budget, void *round)
{
	const struct budget *b = budget;
	struct round *r = round;

	limits_spend(r->db, b->limits, b->spent);
	if (b->more_at && b->spent == b->jobs)
		retry_in(r, b->more_at - r->db->now);
}

static bool
collect_offers(struct claim *claim, GPtrArray *offers)
{
	claim->held = claim->unserved = false;
	claim->retry_at = 0;
	for (guint i = 0; i < claim->offers->len; i++) {
		struct offer *offer = &g_array_index(claim->offers, struct offer, i);

		g_ptr_array_set_size(offer->jobs, 0);
		g_ptr_array_add(offers, offer);
	}
	return claim->doubt;
}

void
claims_run(struct db *db, struct op **ops, size_t n)
{
	g_autoptr(local_host_t) local = local_host_ref();
	g_autoptr(GPtrArray) offers = g_ptr_array_new();
	g_autoptr(GArray) sources = g_array_new(false, false, sizeof(struct source));
	g_autoptr(GHashTable) budgets = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	struct round r = { db, local, (struct claim *)ops[n - 1], offers, sources, NULL, budgets };
	bool doubt = false;

	for (size_t i = 0; i < n; i++)
		doubt |= collect_offers((struct claim *)ops[i], offers);

	g_autoptr(GPtrArray) heads = heads_begin(db, doubt);

	for (guint i = 0; i < heads->len; i++)
		add_source(&r, heads->pdata[i]);
	if (sources->len > 1)
		share_out(&r);

	int64_t survey_at = heads_end(take(&r));

	if (survey_at)
		retry_in(&r, survey_at - steady_now());
	g_hash_table_foreach(budgets, spend, &r);
	json_decref(r.queues);
}
