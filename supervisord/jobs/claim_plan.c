#include "supervisord/jobs/claim_plan.h"

#include "lib/base/clock.h"
#include "supervisord/jobs/ahead.h"
#include "supervisord/store/tally.h"

#define QUEUE_BUSY_RETRY 5

void
claim_retry_in(struct claim_run *r, int64_t ms)
{
	int64_t at = steady_now() + ms;

	r->result->retry_at = r->result->retry_at ? MIN(r->result->retry_at, at) : at;
}

/* NULL if the queue has none. */
static const struct queue_limits *
limits_of(struct claim_run *r, const char *queue)
{
	if (!r->limits && !r->db->no_queue_limits)
		r->limits = limits_read_all(r->db);
	return r->limits ? g_tree_lookup(r->limits, queue) : NULL;
}

/* Gives a queue with limits an empty budget.  If that is yet to be filled, adds it to the names. */
static void
add_budget(struct claim_run *r, const char *queue, GArray *names)
{
	const struct queue_limits *limits = limits_of(r, queue);

	if (!limits || g_hash_table_contains(r->budgets, limits))
		return;
	g_hash_table_insert(r->budgets, (void *)limits,
	    g_memdup2(&(struct budget){ limits }, sizeof(struct budget)));
	if (!limits->paused)
		cells_add(names, ARGS(TEXT(limits->queue)));
}

static void
add_locked_queue(const struct cell *column, void *names)
{
	g_ptr_array_add(names, g_strdup(column->p));
}

struct usage_reading {
	struct claim_run *run;
	GHashTable *unwritten;
};

/* The columns are the queue, and then those of struct queue_usage as it is stored. */
static void
set_budget(const struct cell *column, void *arg)
{
	const struct usage_reading *u = arg;
	struct claim_run *r = u->run;
	int unwritten = GPOINTER_TO_INT(g_hash_table_lookup(u->unwritten, column[0].p));
	struct budget *b = g_hash_table_lookup(r->budgets, limits_of(r, column[0].p));
	struct allowance a = limits_allowance_after(b->limits,
	    (struct queue_usage){
		column[1].n + unwritten, column[2].n, column[3].null ? r->db->now : column[3].n });

	b->jobs = a.jobs;
	b->more_at = a.more_at;
}

/*
 * Hosts take turns at a queue that has limits, so the counts are exact.  They are read by a second
 * statement, so that it sees what the last host committed.
 */
static void
fill_budgets(struct claim_run *r, const GArray *names)
{
	g_autoptr(GPtrArray) locked = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GArray) cells = cells_new();

	r->result->held_by_limit |= names->len > 0;
	db_each_of(r->db, "queues_try", names, names->len, add_locked_queue, locked);
	if (locked->len < names->len)
		claim_retry_in(r, QUEUE_BUSY_RETRY);
	for (guint i = 0; i < locked->len; i++) {
		const struct queue_limits *l = limits_of(r, locked->pdata[i]);

		cells_add(cells, ARGS(TEXT(l->queue), INT(r->db->now - l->rate_period)));
	}
	if (locked->len == 0)
		return;

	g_autoptr(GHashTable) unwritten = tally_unwritten_by_queue(r->db, JOB_RUNNING);

	db_each_of(r->db, "queues_usage", cells, locked->len, set_budget,
	    &(struct usage_reading){ r, unwritten });
}

/* Returns NULL if the queue has no limits. */
static struct budget *
budget_for(struct claim_run *r, const char *queue)
{
	const struct queue_limits *limits = limits_of(r, queue);

	if (!limits)
		return NULL;

	g_autoptr(GArray) names = cells_new();

	add_budget(r, queue, names);
	fill_budgets(r, names);
	return g_hash_table_lookup(r->budgets, limits);
}

/* Saves budget_for() its round trips for each queue. */
static void
read_budgets_together(struct claim_run *r, const GPtrArray *heads)
{
	g_autoptr(GArray) names = cells_new();

	for (guint i = 0; i < heads->len; i++) {
		const struct head *head = heads->pdata[i];
		struct lane_place from = { head->priority, head->turn };

		if (set_aside_skip(&head->lane, &from))
			add_budget(r, head->lane.queue, names);
	}
	fill_budgets(r, names);
}

bool
claim_lane_is_free(const struct lane *lane, void *run)
{
	struct claim_run *r = run;
	struct lane_place from = { INT64_MIN, 0 };

	return !limits_of(r, lane->queue) && !need_of_lane(lane).grouped &&
	    set_aside_skip(lane, &from) && from.priority == INT64_MIN;
}

static void
add_lane(struct claim_run *r, struct head *head)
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
	if (offers->len == 0)
		return;
	if ((s.budget = budget_for(r, head->lane.queue)))
		s.quota = MIN(s.quota, s.budget->jobs);
	if (r->db->fault == FAULT_REFUSED)
		set_aside_add(&head->lane, NULL, r->db->fault_message);
	s.room = s.quota;
	s.is_grouped = need_of_lane(&head->lane).grouped;
	if (s.quota > 0)
		g_array_append_val(r->lanes, s);
}

/* Jobs without a group are one group, so their lanes take part if another of the queue has any. */
static void
add_groups(struct claim_run *r)
{
	for (guint i = 0; i < r->lanes->len; i++) {
		const struct open_lane *s = &g_array_index(r->lanes, struct open_lane, i);
		const struct queue_limits *limits = s->budget ? s->budget->limits : NULL;
		const char *queue = s->head->lane.queue;

		if ((s->is_grouped || limits_are_for_groups(limits)) &&
		    !g_hash_table_contains(r->groups, queue))
			g_hash_table_insert(
			    r->groups, (char *)queue, groups_new(r->db, queue, limits));
	}
	for (guint i = 0; i < r->lanes->len && g_hash_table_size(r->groups) > 0; i++) {
		struct open_lane *s = &g_array_index(r->lanes, struct open_lane, i);

		s->groups = g_hash_table_lookup(r->groups, s->head->lane.queue);
	}
}

/* Whether the lane may have a job to start now that has to wait for a slot that is free. */
static bool
needs_free_slots(struct claim_run *r, const struct lane *lane)
{
	const struct budget *budget = budget_for(r, lane->queue);

	if (r->db->fault == FAULT_REFUSED)
		set_aside_add(lane, NULL, r->db->fault_message);
	return budget ? budget->jobs > 0 : need_of_lane(lane).grouped;
}

/* Such a lane would never get a slot of a worker that kept being given jobs ahead from others. */
static void
close_if_in_the_way(struct claim_run *r, struct offer *offer, const GPtrArray *heads)
{
	for (guint i = 0; i < heads->len && !r->db->fault; i++) {
		const struct head *head = heads->pdata[i];
		struct lane_place from = { head->priority, head->turn };

		if (lane_is_on(&head->lane, r->local->host) && offer_serves(offer, &head->lane) &&
		    set_aside_skip(&head->lane, &from) && needs_free_slots(r, &head->lane))
			offer->is_closed = offer->is_overtaken = true;
	}
}

void
claim_open_lanes(struct claim_run *r, const GPtrArray *heads)
{
	/* After a refusal the claim is for one job, and must learn which lane is to blame. */
	if (r->jobs_max > 1)
		read_budgets_together(r, heads);
	for (guint i = 0; i < r->offers->len; i++)
		if (((struct offer *)r->offers->pdata[i])->is_ahead)
			close_if_in_the_way(r, r->offers->pdata[i], heads);
	for (guint i = 0; i < heads->len; i++)
		add_lane(r, heads->pdata[i]);
	r->result->has_unserved = fronts_may_have_unserved();
	turns_tidy(fronts_have_groups());
	add_groups(r);
}

static struct offer *
largest_offer(const struct open_lane *s, bool ahead)
{
	struct offer *best = NULL;

	for (guint i = 0; i < s->offers->len; i++) {
		struct offer *offer = s->offers->pdata[i];

		if (offer->is_ahead == ahead && offer_free_slots(offer) > offer_free_slots(best))
			best = offer;
	}
	return best;
}

/*
 * Returns the offer with the most free slots, so that workers share the load, or NULL if the job
 * cannot start.  A large offer is given several jobs in a row, since results with consecutive ids
 * are cheaper to store.
 */
static struct offer *
choose_offer(struct open_lane *s)
{
	struct offer *best = largest_offer(s, false);

	if (!best)
		best = largest_offer(s, true);
	if (!best || !s->last_offer || best->is_ahead != s->last_offer->is_ahead ||
	    offer_free_slots(best) - offer_free_slots(s->last_offer) >= offer_free_slots(best) / 16)
		s->last_offer = best;
	return s->budget && s->budget->started >= s->budget->jobs ? NULL : s->last_offer;
}

/* For a job that no free slot is left for.  If it cannot be taken, no later job may pass it. */
static bool
may_take_ahead(const struct candidate *c)
{
	bool allowed = job_may_be_claimed_ahead(c->job);

	for (guint i = 0; i < c->lane->offers->len; i++) {
		struct offer *offer = c->lane->offers->pdata[i];

		offer->is_closed |= offer->is_ahead && !allowed;
		offer->is_overtaken |= offer->is_ahead && c->priority < offer->least_urgent;
	}
	return allowed;
}

bool
claim_give_to_offer(const struct candidate *c)
{
	struct offer *offer = choose_offer(c->lane);

	if (!offer || (c->group && c->group->started >= c->group->allowance.jobs))
		return false;
	if (offer->is_ahead && c->job && !may_take_ahead(c))
		return false;
	g_ptr_array_add(offer->jobs, c->job);
	if (c->lane->budget)
		c->lane->budget->started++;
	if (c->group)
		c->group->started++;
	return true;
}

void
claim_read_lanes(struct claim_run *r, const char *statement, row_fn *fn, void *arg)
{
	g_autoptr(GArray) cells = cells_new();
	size_t rows = 0;

	for (guint i = 0; i < r->lanes->len; i++) {
		const struct open_lane *s = &g_array_index(r->lanes, struct open_lane, i);

		if (s->quota == 0 || s->is_grouped)
			continue;
		cells_add(cells, ARGS(LANE_HEAD_CELLS(s), INT(i)));
		rows++;
	}
	db_each_of(r->db, statement, cells, rows, fn, arg);
}

struct peeking {
	GArray *lanes, *candidates;
};

static void
add_peeked_job(const struct cell *column, void *arg)
{
	struct peeking *p = arg;
	struct candidate c = { column[1].n, column[2].n,
		&g_array_index(p->lanes, struct open_lane, column[0].n), .order = column[2].n };

	c.lane->head->empty = false;
	g_array_append_vals(p->candidates, &c, 1);
}

static void
peek_at_heads(struct claim_run *r, GArray *candidates)
{
	guint before = candidates->len;

	claim_read_lanes(
	    r, "lanes_peek", add_peeked_job, &(struct peeking){ r->lanes, candidates });
	for (guint i = before; i < candidates->len; i++) {
		struct candidate *c = &g_array_index(candidates, struct candidate, i);

		if (!c->lane->groups)
			continue;
		c->group = groups_get(c->lane->groups, NO_GROUP);
		turns_rank(c, &c->lane->head->lane, NULL);
	}
}

static void
prepare_to_peek(struct open_lane *s)
{
	if (s->groups) {
		const struct job_group *group = groups_get(s->groups, NO_GROUP);

		groups_read_limits(s->groups);
		s->quota = MIN(s->quota, group->allowance.jobs);
	}
	if (s->quota > 0)
		s->head->empty = true;
}

static void
peek_at_groups(struct claim_run *r, struct open_lane *s, GArray *candidates)
{
	guint before = candidates->len;
	int64_t again_at = group_search(r->db, s->head, s->from, s->groups, s->quota, candidates);

	if (again_at)
		claim_retry_in(r, again_at - steady_now());
	for (guint i = before; i < candidates->len; i++)
		g_array_index(candidates, struct candidate, i).lane = s;
}

static void
peek(struct claim_run *r, GArray *candidates)
{
	for (guint i = 0; i < r->lanes->len; i++) {
		struct open_lane *s = &g_array_index(r->lanes, struct open_lane, i);

		s->quota = MIN(s->room, r->jobs_max);
		if (s->is_grouped)
			peek_at_groups(r, s, candidates);
		else
			prepare_to_peek(s);
	}
	peek_at_heads(r, candidates);
	for (guint i = 0; i < r->lanes->len; i++) {
		g_array_index(r->lanes, struct open_lane, i).quota = 0;
		g_array_index(r->lanes, struct open_lane, i).chosen = NULL;
	}
}

static void
choose(struct claim_run *r, const struct candidate *c)
{
	struct open_lane *s = c->lane;

	s->quota++;
	if (s->groups && !s->chosen)
		s->chosen = db_array(r->db, sizeof *c);
	if (s->groups)
		g_array_append_vals(s->chosen, c, 1);
}

static void
undo_trial(struct claim_run *r, const GArray *candidates)
{
	for (guint i = 0; i < r->offers->len; i++)
		g_ptr_array_set_size(((struct offer *)r->offers->pdata[i])->jobs, 0);
	for (guint i = 0; i < candidates->len; i++) {
		const struct candidate *c = &g_array_index(candidates, struct candidate, i);

		if (c->lane->budget)
			c->lane->budget->started = 0;
		if (c->group)
			c->group->started = 0;
	}
}

void
claim_plan(struct claim_run *r)
{
	g_autoptr(GArray) candidates = g_array_new(false, false, sizeof(struct candidate));
	int64_t given = 0;

	peek(r, candidates);
	if (g_hash_table_size(r->groups) > 0)
		candidates_take_turns(candidates);
	else
		candidates_sort(candidates);
	for (guint i = 0; i < candidates->len && given < r->jobs_max; i++) {
		const struct candidate *c = &g_array_index(candidates, struct candidate, i);

		if (!claim_give_to_offer(c))
			continue;
		choose(r, c);
		if (given++ == 0) {
			r->first_lane = &c->lane->head->lane;
			r->first = (struct lane_place){ c->priority, c->turn };
		}
	}
	undo_trial(r, candidates);
}
