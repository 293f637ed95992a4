/*
 * Claiming: filling the free slots that the loop offers with waiting jobs.
 *
 * Waiting jobs are indexed by lane, and a worker can run all of a lane or none of it.  So a claim
 * reads the first jobs of the lanes that some offer serves, and never steps over a job that it
 * cannot take.  With one such lane, it locks and reads as many jobs as there are slots.  With
 * several, it first reads only their places in line, merges those to learn how many each lane
 * should give, and then locks and reads just that many.
 *
 * It guarantees that jobs start in the order of priority and then turn, among those that a free
 * slot can run; that no two hosts claim one job, since rows are locked and locked rows are skipped;
 * and that a queue's limits are exact on any number of hosts, since a host counts and claims only
 * while it holds that queue's advisory lock.  It never waits for another host: it passes over what
 * is busy, and asks to be tried again.
 *
 * A claim is bounded in bytes as well as in jobs.  If the store refuses one, the next takes a
 * single job, and if that is refused too, the job or its lane is set aside so that the rest go on.
 *
 * The jobs are running, as far as the store knows, once the transaction commits.  Only then does
 * dispatch/dispatch.c hand them to the workers.
 */
#include "supervisord/jobs/claim.h"

#include "lib/base/clock.h"
#include "supervisord/jobs/heads.h"
#include "supervisord/jobs/limits.h"
#include "supervisord/jobs/local_host.h"
#include "supervisord/jobs/set_aside.h"
#include "supervisord/store/tally.h"

#define QUEUE_BUSY_RETRY 5
#define CLAIM_JOBS_MAX 8192

/* The last claim was refused, and it is not yet known because of which job. */
static bool find_culprit;

/* What a queue with limits may still start in this round. */
struct budget {
	const struct queue_limits *limits;
	int64_t jobs, started, more_at;
};

/* A lane that some offer serves. */
struct open_lane {
	struct head *head;
	GPtrArray *offers; /* those that can run its jobs */
	struct offer *last_offer;
	struct budget *budget;
	struct lane_place from;
	int64_t room;	/* for its jobs, in the offers and under its queue's limits */
	int64_t quota;	/* how many jobs to read from it */
	bool exhausted; /* it had fewer than that */
};

struct round {
	struct db *db;
	local_host_t *local;
	struct claim *result;
	GPtrArray *offers;
	GArray *lanes;
	GTree *limits; /* read when they are first needed */
	GHashTable *budgets;
	int64_t jobs_max;
	bool cut_short; /* by that or by the bytes */

	/* The job that comes first, if it was looked for. */
	const struct lane *first_lane;
	struct lane_place first;
};

static void
retry_in(struct round *r, int64_t ms)
{
	int64_t at = steady_now() + ms;

	r->result->retry_at = r->result->retry_at ? MIN(r->result->retry_at, at) : at;
}

/*
 * Returns NULL if the queue has no limits.  Hosts take turns at one that has, so the count is
 * exact.
 */
static struct budget *
budget_for(struct round *r, const char *queue)
{
	const struct queue_limits *limits = r->limits ? g_tree_lookup(r->limits, queue) : NULL;
	struct budget *b = limits ? g_hash_table_lookup(r->budgets, limits) : NULL;

	if (b || !limits)
		return b;
	b = g_new0(struct budget, 1);
	b->limits = limits;
	g_hash_table_insert(r->budgets, (void *)limits, b);
	if (limits->paused)
		return b;
	r->result->held_by_limit = true;
	if (!db_int(r->db, "try_lock", ARGS(TEXT("queue"), TEXT(queue)), 0)) {
		retry_in(r, QUEUE_BUSY_RETRY);
		return b;
	}

	struct allowance a = limits_allowance(r->db, limits, tally_read(r->db));

	b->jobs = a.jobs;
	b->more_at = a.more_at;
	return b;
}

static void
add_lane(struct round *r, struct head *head)
{
	GPtrArray *offers = db_keep(r->db, g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref);
	struct open_lane s = { head, offers, .from = { head->priority, head->turn } };

	if (r->db->fault || !set_aside_skip(&head->lane, &s.from))
		return;

	for (guint i = 0; i < r->offers->len && lane_is_on(&head->lane, r->local->host); i++) {
		struct offer *offer = r->offers->pdata[i];

		if (offer_serves(offer, &head->lane)) {
			g_ptr_array_add(offers, offer);
			s.quota += offer->slots;
		}
	}
	if (offers->len == 0) {
		r->result->has_unserved |= need_of_lane(&head->lane).shell_jobs;
		return;
	}
	if (!r->limits && !r->db->no_queue_limits)
		r->limits = limits_read_all(r->db);
	if ((s.budget = budget_for(r, head->lane.queue)))
		s.quota = MIN(s.quota, s.budget->jobs);
	if (r->db->fault == FAULT_REFUSED)
		set_aside_add(&head->lane, NULL, r->db->fault_message);
	s.room = s.quota;
	if (s.quota > 0)
		g_array_append_val(r->lanes, s);
}

/*
 * Returns the offer with the most free slots, so that workers share the load, or NULL if the job
 * cannot start.  A large offer is given several jobs in a row, since results with consecutive ids
 * are cheaper to store.
 */
static struct offer *
choose_offer(struct open_lane *s)
{
	struct offer *best = NULL;

	for (guint i = 0; i < s->offers->len; i++)
		if (offer_free_slots(s->offers->pdata[i]) > offer_free_slots(best))
			best = s->offers->pdata[i];
	if (offer_free_slots(best) - offer_free_slots(s->last_offer) >= offer_free_slots(best) / 16)
		s->last_offer = best;
	return s->budget && s->budget->started >= s->budget->jobs ? NULL : s->last_offer;
}

struct candidate {
	int64_t priority, turn;
	struct open_lane *lane;
	struct job *job; /* NULL if only its place in the lane was read */
};

struct reading {
	GArray *candidates;
	struct open_lane *lane;
	struct db *db;
	int64_t bytes;
};

static void
add_peeked_job(const struct cell *column, void *arg)
{
	struct reading *g = arg;
	struct candidate c = { column[0].n, column[1].n, g->lane };

	g_array_append_val(g->candidates, c);
}

static void
add_job(const struct cell *column, void *arg)
{
	struct reading *g = arg;
	struct job *job = job_from_row(column);
	struct candidate c = { job->priority, job->turn, g->lane, job };

	/* Another host may have made it ready since this transaction began. */
	g->db->now = MAX(g->db->now, column[JOB_COLUMNS + 1].n);
	g_array_append_val(g->candidates, c);
	/* The size of the spec, if that is yet to be read, is in a column of its own. */
	g->bytes += MAX(column[JOB_COLUMNS - 1].n, column[JOB_COLUMNS].n);
	if (g->bytes >= db_byte_limit(g->db))
		db_skip_remaining_rows(g->db);
}

static int
by_priority_and_turn(const void *pa, const void *pb)
{
	const struct candidate *a = pa, *b = pb;

	if (a->priority != b->priority)
		return a->priority < b->priority ? -1 : 1;
	return (a->turn > b->turn) - (a->turn < b->turn);
}

/*
 * Reads each lane's quota of first jobs, and merges them in the order in which they should start.
 */
static GArray *
read_candidates(struct round *r, const char *statement, row_fn *fn)
{
	struct reading g = { g_array_new(false, false, sizeof(struct candidate)), .db = r->db };

	for (guint i = 0; i < r->lanes->len; i++) {
		g.lane = &g_array_index(r->lanes, struct open_lane, i);

		struct head *h = g.lane->head;
		guint before = g.candidates->len;

		if (g.lane->quota == 0 || r->cut_short)
			continue;
		db_each(r->db, statement,
		    ARGS(TEXT(h->lane.queue), TEXT(h->lane.host), TEXT(h->lane.need),
			INT(g.lane->from.priority), INT(g.lane->from.turn), INT(g.lane->quota)),
		    fn, &g);
		r->cut_short = g.bytes >= db_byte_limit(r->db);
		g.lane->exhausted = !r->cut_short && g.candidates->len - before < g.lane->quota;
		h->empty = g.candidates->len == before;
	}
	if (r->lanes->len > 1)
		g_array_sort(g.candidates, by_priority_and_turn);
	return g.candidates;
}

static bool
give_to_offer(const struct candidate *c)
{
	struct offer *offer = choose_offer(c->lane);

	if (!offer)
		return false;
	g_ptr_array_add(offer->jobs, c->job);
	if (c->lane->budget)
		c->lane->budget->started++;
	return true;
}

/* Sets each lane's quota by a trial run on the jobs' places in line, which locks nothing. */
static void
divide_slots_among_lanes(struct round *r)
{
	int64_t given = 0;

	r->cut_short = false;
	for (guint i = 0; i < r->lanes->len; i++) {
		struct open_lane *lane = &g_array_index(r->lanes, struct open_lane, i);

		lane->quota = MIN(lane->room, r->jobs_max);
	}
	g_autoptr(GArray) peeked = read_candidates(r, "lane_peek", add_peeked_job);

	for (guint i = 0; i < r->lanes->len; i++)
		g_array_index(r->lanes, struct open_lane, i).quota = 0;
	for (guint i = 0; i < peeked->len && given < r->jobs_max; i++) {
		struct candidate *c = &g_array_index(peeked, struct candidate, i);

		if (!give_to_offer(c))
			continue;
		c->lane->quota++;
		if (given++ == 0) {
			r->first_lane = &c->lane->head->lane;
			r->first = (struct lane_place){ c->priority, c->turn };
		}
	}
	for (guint i = 0; i < r->offers->len; i++)
		g_ptr_array_set_size(((struct offer *)r->offers->pdata[i])->jobs, 0);
	for (guint i = 0; i < r->lanes->len; i++)
		if (g_array_index(r->lanes, struct open_lane, i).budget)
			g_array_index(r->lanes, struct open_lane, i).budget->started = 0;
}

static void
start_jobs(struct round *r, struct job **jobs, size_t n)
{
	for (size_t i = 0; i < n; i++)
		job_read_payload(r->db, jobs[i]);
	jobs_start(r->db, jobs, n, r->local->node, r->local->host);
	for (size_t i = 0; i < n; i++)
		audit_add(r->db->audit, AUDIT_JOBS, "claimed", NULL,
		    A_FIELDS(A_INT("job_id", jobs[i]->id), A_STR("name", jobs[i]->name),
			A_INT("attempt", jobs[i]->attempt)));
}

/*
 * Locks and reads the jobs to start.  If the bytes run out in one of several lanes, the others have
 * not had their share, so it begins again with fewer jobs.
 */
static GArray *
read_jobs(struct round *r)
{
	for (;;) {
		if (r->lanes->len > 1 || r->jobs_max < CLAIM_JOBS_MAX)
			divide_slots_among_lanes(r);
		GArray *candidates = read_candidates(r, "lane_claim", add_job);

		if (!r->cut_short || r->lanes->len == 1 || r->jobs_max == 1)
			return candidates;
		r->jobs_max = MAX(candidates->len - 1, 1);
		for (guint i = 0; i < candidates->len; i++)
			job_free(g_array_index(candidates, struct candidate, i).job);
		g_array_unref(candidates);
	}
}

static size_t
claim_jobs(struct round *r)
{
	g_autoptr(GArray) candidates = read_jobs(r);
	g_autoptr(GPtrArray) taken = g_ptr_array_sized_new(candidates->len);

	for (guint i = 0; i < candidates->len; i++) {
		struct candidate *c = &g_array_index(candidates, struct candidate, i);

		if (!give_to_offer(c)) {
			c->lane->exhausted = false;
			job_free(c->job);
			continue;
		}
		c->lane->head->priority = c->priority;
		c->lane->head->turn = c->turn;
		g_ptr_array_add(taken, c->job);
	}
	start_jobs(r, (struct job **)taken->pdata, taken->len);
	for (guint i = 0; i < r->lanes->len; i++) {
		struct open_lane *s = &g_array_index(r->lanes, struct open_lane, i);

		s->head->empty |= s->quota > 0 && s->exhausted;
		/* Another host was first to the jobs that were counted on, and slots are left. */
		if (r->lanes->len > 1 && s->quota > 0 && s->exhausted)
			retry_in(r, 0);
	}
	if (r->cut_short || taken->len >= r->jobs_max) {
		r->db->was_limited = true;
		retry_in(r, 0);
	}
	return taken->len;
}

static void
record_starts(void *limits, void *budget, void *round)
{
	const struct budget *b = budget;
	struct round *r = round;

	limits_record_starts(r->db, b->limits, b->started);
	if (b->more_at && b->started == b->jobs)
		retry_in(r, b->more_at - r->db->now);
}

/* Also forgets what an earlier, rolled-back run of the claim did.  Returns its rescan flag. */
static bool
collect_offers(struct claim *claim, GPtrArray *offers)
{
	claim->held_by_limit = claim->has_unserved = false;
	claim->retry_at = 0;
	for (guint i = 0; i < claim->offers->len; i++) {
		struct offer *offer = &g_array_index(claim->offers, struct offer, i);

		g_ptr_array_set_size(offer->jobs, 0);
		g_ptr_array_add(offers, offer);
	}
	return claim->rescan;
}

static void
note_refusal(const struct round *r)
{
	bool refused = r->db->fault == FAULT_REFUSED;

	if (refused && find_culprit && r->first_lane)
		set_aside_add(r->first_lane, &r->first, r->db->fault_message);
	find_culprit = refused;
}

void
claims_run(struct db *db, struct op **ops, size_t n)
{
	ASSERT_WRITER_THREAD();
	g_autoptr(local_host_t) local = local_host_ref();
	g_autoptr(GPtrArray) offers = g_ptr_array_new();
	g_autoptr(GArray) lanes = g_array_new(false, false, sizeof(struct open_lane));
	g_autoptr(GHashTable) budgets = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	struct round r = { db, local, (struct claim *)ops[n - 1], offers, lanes, NULL, budgets };
	bool may_be_stale = false;

	for (size_t i = 0; i < n; i++)
		may_be_stale |= collect_offers((struct claim *)ops[i], offers);

	int64_t expiry = set_aside_expire();
	if (expiry)
		retry_in(&r, expiry - steady_now());
	g_autoptr(GPtrArray) heads = heads_begin(db, may_be_stale);

	r.jobs_max = find_culprit ? 1 : db_row_limit(db, CLAIM_JOBS_MAX);
	for (guint i = 0; i < heads->len; i++)
		add_lane(&r, heads->pdata[i]);

	int64_t rescan_at = heads_end(claim_jobs(&r));

	if (rescan_at)
		retry_in(&r, rescan_at - steady_now());
	g_hash_table_foreach(budgets, record_starts, &r);
	/* A deferred statement would be refused too late for this to see. */
	if (find_culprit)
		db_exec(db, "probe_read", NULL);
	note_refusal(&r);
}
