/*
 * Claiming: filling the free slots that the loop offers with waiting jobs.
 *
 * Waiting jobs are indexed by lane, and a worker can run all of a lane or none of it.  So a claim
 * reads the first jobs of the lanes that some offer serves (fronts.h), and never steps over a job
 * that it cannot take.  With one such lane, it locks and reads as many jobs as there are slots.
 * With several, it first reads only their places in line, merges those to learn how many each lane
 * should give (claim_plan.c), and then locks and reads just that many.  Jobs with a group have
 * lanes of their own, from which the plan picks single jobs so that the groups take turns
 * (turns.h).
 *
 * It guarantees that jobs start in the order of priority and then turn, among those that a free
 * slot can run and within a group; that no two hosts claim one job, since rows are locked and
 * locked rows are skipped; and that the limits of a queue and of its groups are exact on any number
 * of hosts, since a host counts and claims only while it holds that queue's advisory lock.  It
 * never waits for another host: it passes over what is busy, and asks to be tried again.
 *
 * A claim is bounded in bytes as well as in jobs.  If the store refuses one, the next takes a
 * single job, and if that is refused too, the job or its lane is set aside so that the rest go on.
 *
 * The jobs are running, as far as the store knows, once the transaction commits.  Only then does
 * dispatch/dispatch.c hand them to the workers.  Offers that are ahead get what is left when the
 * free slots are full; dispatch/look_ahead.c explains them.
 */
#include "supervisord/jobs/claim.h"

#include "lib/base/clock.h"
#include "supervisord/jobs/claim_plan.h"
#include "supervisord/jobs/expiry.h"
#include "supervisord/store/new_job.h"

#define CLAIM_JOBS_MAX 8192
#define OVERDUE_RETRY 10

/* The last claim was refused, and it is not yet known because of which job. */
static bool find_culprit;

struct reading {
	struct db *db;
	GArray *candidates;
	int64_t bytes;

	struct open_lane *lane;
	guint rows;	   /* of that lane */
	GHashTable *asked; /* its candidates by id, if it is grouped */
};

/* The plan's candidate that a job stands for, or NULL. */
static const struct candidate *
find_planned(struct reading *g, const struct job *job)
{
	const struct open_lane *s = g->lane;

	if (!s->is_grouped)
		return s->chosen ? &g_array_index(s->chosen, struct candidate, g->rows) : NULL;
	return lane_equal(&job->lane, &s->head->lane) ? g_hash_table_lookup(g->asked, &job->id) :
							NULL;
}

static void
add_candidate(struct reading *g, struct job *job)
{
	const struct candidate *planned = find_planned(g, job);
	struct candidate c = { job->priority, job->turn, g->lane, job,
		planned ? planned->order : job->turn, planned ? planned->group : NULL };

	/* Another host has moved it to another queue since the plan was made. */
	if (g->lane->groups && !planned) {
		job_free(job);
		return;
	}
	g_hash_table_remove(g->asked, &job->id);
	g_array_append_val(g->candidates, c);
	g->rows++;
}

static void
add_job(const struct cell *column, void *arg)
{
	struct reading *g = arg;

	add_candidate(g, job_from_row(column));
	/* Another host may have made it ready since this transaction began. */
	g->db->now = MAX(g->db->now, column[JOB_COLUMNS + 1].n);
	/* The size of the spec, if that is yet to be read, is in a column of its own. */
	g->bytes += MAX(column[COLUMN_SPEC].n, column[JOB_COLUMNS].n);
	if (g->bytes >= db_byte_limit(g->db))
		db_skip_remaining_rows(g->db);
}

/* On an idle host a claim follows each submit, and would spend a round trip to read its job. */
static bool
has_only_job_just_added(const struct db *db, const struct open_lane *s)
{
	return db->just_added && s->head->was_empty && s->from.turn == db->just_added->id &&
	    lane_equal(&s->head->lane, &db->just_added->lane);
}

static void
read_from_head(struct claim_run *r, struct reading *g)
{
	struct open_lane *s = g->lane;

	if (has_only_job_just_added(r->db, s)) {
		add_candidate(g, job_from_new(r->db, r->db->just_added));
		s->exhausted = true;
		return;
	}
	db_each(r->db, "lane_claim", ARGS(LANE_HEAD_CELLS(s)), add_job, g);
	r->cut_short = g->bytes >= db_byte_limit(r->db);
	s->exhausted = !r->cut_short && g->rows < s->quota;
	s->head->empty = g->rows == 0;
}

struct lanes_reading {
	struct reading *reading;
	GArray *lanes;
	guint *rows; /* by lane */
};

/* The first column is the lane's place among the open ones. */
static void
add_job_of_lane(const struct cell *column, void *arg)
{
	struct lanes_reading *m = arg;

	m->reading->lane = &g_array_index(m->lanes, struct open_lane, column->n);
	m->reading->rows = m->rows[column->n];
	add_job(column + 1, m->reading);
	m->rows[column->n] = m->reading->rows;
}

/* Does the work of read_from_head() for all the lanes, in one round trip. */
static void
read_from_heads(struct claim_run *r, struct reading *g)
{
	g_autofree guint *rows = g_new0(guint, r->lanes->len);

	claim_read_lanes(
	    r, "lanes_claim", add_job_of_lane, &(struct lanes_reading){ g, r->lanes, rows });
	r->cut_short = g->bytes >= db_byte_limit(r->db);
	for (guint i = 0; i < r->lanes->len; i++) {
		struct open_lane *s = &g_array_index(r->lanes, struct open_lane, i);

		if (s->quota == 0 || s->is_grouped)
			continue;
		s->exhausted = !r->cut_short && rows[i] < s->quota;
		s->head->empty = !r->cut_short && rows[i] == 0;
	}
}

static void
read_chosen(struct claim_run *r, struct reading *g)
{
	const GArray *chosen = g->lane->chosen;
	g_autofree int64_t *ids = g_new(int64_t, chosen->len);

	for (guint i = 0; i < chosen->len; i++) {
		struct candidate *c = &g_array_index(chosen, struct candidate, i);

		ids[i] = c->id;
		g_hash_table_insert(g->asked, &c->id, c);
	}
	db_each(r->db, "jobs_claim", ARGS(IDS(ids, chosen->len)), add_job, g);
	r->cut_short = g->bytes >= db_byte_limit(r->db);
	for (guint i = 0; i < chosen->len && !r->cut_short && !r->db->fault; i++) {
		if (g_hash_table_remove(g->asked, &ids[i])) {
			group_search_avoid(ids[i]);
			claim_retry_in(r, 0);
		}
	}
}

/* Locks and reads each lane's quota of jobs, and merges them in the order in which they start. */
static GArray *
read_candidates(struct claim_run *r)
{
	g_autoptr(GHashTable) asked = g_hash_table_new(g_int64_hash, g_int64_equal);
	struct reading g = { r->db, g_array_new(false, false, sizeof(struct candidate)),
		.asked = asked };

	r->cut_short = false;
	if (r->lanes->len > 1)
		read_from_heads(r, &g);
	for (guint i = 0; i < r->lanes->len && !r->cut_short; i++) {
		g.lane = &g_array_index(r->lanes, struct open_lane, i);
		g.rows = 0;
		if (g.lane->quota > 0 && (g.lane->is_grouped || r->lanes->len == 1))
			(g.lane->is_grouped ? read_chosen : read_from_head)(r, &g);
	}
	return g.candidates;
}

static int
by_id(const void *pa, const void *pb)
{
	const struct job *a = *(struct job *const *)pa, *b = *(struct job *const *)pb;

	return (a->id > b->id) - (a->id < b->id);
}

void
audit_claim(struct audit_lines *lines, const struct job *job, int64_t attempt)
{
	audit_add(lines, AUDIT_JOBS, "claimed", NULL,
	    A_FIELDS(
		A_INT("job_id", job->id), A_STR("name", job->name), A_INT("attempt", attempt)));
}

static void
start_jobs(struct claim_run *r, GPtrArray *taken)
{
	struct job **jobs = (struct job **)taken->pdata;

	for (guint i = 0; i < taken->len; i++) {
		job_read_payload(r->db, jobs[i]);
		audit_claim(r->db->audit, jobs[i], jobs[i]->attempt + 1);
	}
	expiry_forget(r->db, taken);
	/* Consecutive ids are cheaper to store, and groups that take turns have mixed them. */
	if (g_hash_table_size(r->groups) > 0)
		g_ptr_array_sort(taken, by_id);
	jobs_start(r->db, taken, r->local->node, r->local->host, r->db->now);
}

/*
 * Locks and reads the jobs to start.  If the bytes run out in one of several lanes, the others have
 * not had their share, so it begins again with fewer jobs.
 */
static GArray *
read_jobs(struct claim_run *r)
{
	bool is_one_line = r->lanes->len <= 1 && g_hash_table_size(r->groups) == 0;

	for (;;) {
		if (!is_one_line || r->jobs_max < CLAIM_JOBS_MAX)
			claim_plan(r);
		GArray *candidates = read_candidates(r);

		if (!is_one_line)
			candidates_sort(candidates);
		if (!r->cut_short || is_one_line || r->jobs_max == 1)
			return candidates;
		r->jobs_max = MAX(candidates->len - 1, 1);
		for (guint i = 0; i < candidates->len; i++)
			job_free(g_array_index(candidates, struct candidate, i).job);
		g_array_unref(candidates);
	}
}

/* Housekeeping is about to cancel them, and then the jobs behind them can have their slots. */
static GHashTable *
find_overdue(struct claim_run *r, const GArray *candidates)
{
	g_autoptr(GPtrArray) jobs = g_ptr_array_sized_new(candidates->len);

	for (guint i = 0; i < candidates->len; i++)
		g_ptr_array_add(jobs, g_array_index(candidates, struct candidate, i).job);

	GHashTable *overdue = expiry_find_overdue(r->db, jobs);

	if (g_hash_table_size(overdue) > 0) {
		r->db->news |= NEWS_HOUSEKEEPING;
		claim_retry_in(r, OVERDUE_RETRY);
	}
	return overdue;
}

static size_t
claim_jobs(struct claim_run *r)
{
	g_autoptr(GArray) candidates = read_jobs(r);
	g_autoptr(GPtrArray) taken = g_ptr_array_sized_new(candidates->len);
	g_autoptr(GPtrArray) ahead = g_ptr_array_new();
	GHashTable *overdue = find_overdue(r, candidates);

	for (guint i = 0; i < candidates->len; i++) {
		struct candidate *c = &g_array_index(candidates, struct candidate, i);

		if (g_hash_table_contains(overdue, c->job) || !claim_give_to_offer(c)) {
			c->lane->exhausted = false;
			job_free(c->job);
			continue;
		}
		if (!c->lane->is_grouped) {
			c->lane->head->priority = c->priority;
			c->lane->head->turn = c->turn;
		}
		/* Jobs with no group need a turn on record only in case a group arrives later. */
		if (c->group || i + 1 == candidates->len || c[1].lane != c->lane)
			turns_note_start(
			    &c->job->lane, c->priority, c->group ? c->group->name : NO_GROUP);
		g_ptr_array_add(c->lane->last_offer->is_ahead ? ahead : taken, c->job);
	}
	start_jobs(r, taken);
	jobs_start(r->db, ahead, r->local->node, r->local->host, 0);
	for (guint i = 0; i < r->lanes->len; i++) {
		struct open_lane *s = &g_array_index(r->lanes, struct open_lane, i);

		s->head->empty |= s->quota > 0 && s->exhausted;
		/* Another host was first to the jobs that were counted on, and slots are left. */
		if (r->lanes->len > 1 && s->quota > 0 && s->exhausted)
			claim_retry_in(r, 0);
	}
	if (r->cut_short || taken->len + ahead->len >= r->jobs_max) {
		r->db->was_limited = true;
		claim_retry_in(r, 0);
	}
	return taken->len + ahead->len;
}

static void
record_starts(void *limits, void *budget, void *run)
{
	const struct budget *b = budget;
	struct claim_run *r = run;

	limits_record_starts(r->db, b->limits, b->started);
	if (b->more_at && b->started == b->jobs)
		claim_retry_in(r, b->more_at - r->db->now);
}

static void
record_group_starts(void *queue, void *groups, void *run)
{
	struct claim_run *r = run;
	int64_t more_at = groups_record_starts(groups);

	if (more_at)
		claim_retry_in(r, more_at - r->db->now);
}

/* Also forgets what an earlier, rolled-back run of the claim did.  Returns its rescan flag. */
static bool
collect_offers(const struct db *db, struct claim *claim, GPtrArray *offers)
{
	claim->began_at = db->began_at;
	claim->clock_offset = db->now - steady_now();
	claim->held_by_limit = claim->has_unserved = false;
	claim->retry_at = 0;
	for (guint i = 0; i < claim->offers->len; i++) {
		struct offer *offer = &g_array_index(claim->offers, struct offer, i);

		g_ptr_array_set_size(offer->jobs, 0);
		offer->is_closed = offer->is_overtaken = false;
		g_ptr_array_add(offers, offer);
	}
	return claim->rescan;
}

static void
note_refusal(const struct claim_run *r)
{
	bool refused = r->db->fault == FAULT_REFUSED;

	if (refused && find_culprit && r->first_lane)
		set_aside_add(r->first_lane, &r->first, r->db->fault_message);
	find_culprit = refused;
}

/* Reading the jobs has brought db->now up to date, and none of them may seem to start before it. */
static void
update_clock_offsets(const struct db *db, struct op **ops, size_t n)
{
	for (size_t i = 0; i < n; i++) {
		struct claim *claim = (struct claim *)ops[i];

		claim->clock_offset = MAX(claim->clock_offset, db->now - steady_now());
	}
}

void
claims_run(struct db *db, struct op **ops, size_t n)
{
	ASSERT_WRITER_THREAD();
	g_autoptr(local_host_t) local = local_host_ref();
	g_autoptr(GPtrArray) offers = g_ptr_array_new();
	g_autoptr(GArray) lanes = g_array_new(false, false, sizeof(struct open_lane));
	g_autoptr(GHashTable) budgets = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_autoptr(GHashTable) groups = g_hash_table_new(g_str_hash, g_str_equal);
	struct claim_run r = { db, local, (struct claim *)ops[n - 1], offers, lanes, NULL, budgets,
		groups };
	bool may_be_stale = false;

	for (size_t i = 0; i < n; i++)
		may_be_stale |= collect_offers(db, (struct claim *)ops[i], offers);

	int64_t expiry = set_aside_expire();
	if (expiry)
		claim_retry_in(&r, expiry - steady_now());
	const GPtrArray *heads = heads_begin(db, may_be_stale, offers, claim_lane_is_free, &r);

	r.jobs_max = find_culprit ? 1 : db_row_limit(db, CLAIM_JOBS_MAX);
	claim_open_lanes(&r, heads);

	int64_t rescan_at = heads_end(db, claim_jobs(&r));

	update_clock_offsets(db, ops, n);
	if (rescan_at)
		claim_retry_in(&r, rescan_at - steady_now());
	g_hash_table_foreach(budgets, record_starts, &r);
	g_hash_table_foreach(groups, record_group_starts, &r);
	/* A deferred statement would be refused too late for this to see. */
	if (find_culprit)
		db_exec(db, "probe_read", NULL);
	note_refusal(&r);
}
