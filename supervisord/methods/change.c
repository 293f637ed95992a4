#include "supervisord/methods/change.h"

#include <inttypes.h>

#include "lib/base/error.h"
#include "lib/base/text.h"
#include "supervisord/jobs/search.h"

#define PAGE 200

static bool
is_in_one_transaction(const struct change *c)
{
	return c->ids && c->ids->len <= PAGE;
}

static bool
is_in_right_state(
    const struct change_action *action, int64_t id, enum job_state state, GError **err)
{
	return (action->states & STATE_BIT(state)) ||
	    fail(err, ERR_WRONG_STATE, "job %" PRId64 " is %s; only %s jobs can be %s", id,
		job_state_names[state], action->states_text, action->past);
}

static bool
may_change(struct db *db, struct change *c, struct job *job, GError **err)
{
	const struct change_action *action = c->action;

	if (!is_in_right_state(action, job->id, job_shown_state(job), err) ||
	    (action->check && !action->check(db, c, job, err)))
		return false;
	if (!action->check_parents)
		return true;
	if (!action->check_parents(db, job, c->chosen, err))
		return false;
	g_hash_table_add(c->chosen, g_memdup2(&job->id, sizeof job->id));
	return true;
}

static void
apply_to_set(struct db *db, struct change *c, GPtrArray *set)
{
	if (set->len > 0 && !c->dry_run)
		c->action->apply(db, c, (struct job **)set->pdata, set->len);
	else if (set->len > 0 && c->action->preview)
		c->action->preview(db, c, (struct job **)set->pdata, set->len);
	c->latest.count += set->len;
	g_ptr_array_set_size(set, 0);
}

/* Another host may have moved it since the filter chose it. */
static bool
is_in_state_asked(const struct change *c, const struct job *job)
{
	const json_t *asked = json_object_get(c->op.req->args, "state");

	return json_array_size(asked) == 0 ||
	    list_has(asked, job_state_names[job_shown_state(job)]);
}

/* A change that is only for jobs that have not begun waits until it is known whether they have. */
static bool
must_wait_for_recall(const struct change *c, const GPtrArray *jobs)
{
	unsigned states = c->action->states & (STATE_BIT(JOB_WAITING) | STATE_BIT(JOB_RUNNING));

	for (guint i = 0; i < jobs->len && states == STATE_BIT(JOB_WAITING); i++)
		if (job_is_ahead(jobs->pdata[i]))
			return true;
	return false;
}

static void
change_jobs(struct db *db, struct change *c, GPtrArray *jobs)
{
	g_autoptr(GPtrArray) set = g_ptr_array_new();
	GError **err = is_in_one_transaction(c) ? &c->op.error : NULL;

	for (guint i = 0; i < jobs->len && !c->op.error; i++) {
		struct job *job = jobs->pdata[i];

		if (!is_in_state_asked(c, job) ||
		    (c->action->concerns && !c->action->concerns(db, job, err)))
			continue;
		/* Its check must see the changes to the jobs before it. */
		if (c->action->needs_check && c->action->needs_check(job))
			apply_to_set(db, c, set);
		if (may_change(db, c, job, err))
			g_ptr_array_add(set, job);
		else
			c->latest.skipped++;
	}
	if (c->op.error)
		db_abort(db);
	apply_to_set(db, c, set);
}

struct page {
	struct db *db;
	GArray *ids;
	int64_t bytes;
	bool full;
};

/* Size counts because SQLite writes a whole row to change any of it. */
static void
add_job(struct page *page, int64_t id, int64_t bytes)
{
	g_array_append_val(page->ids, id);
	page->bytes += bytes;
	page->full = page->bytes >= db_byte_limit(page->db) ||
	    page->ids->len >= db_row_limit(page->db, PAGE);
}

/* The columns are id and the size of the spec. */
static void
add_to_page(const struct cell *column, void *arg)
{
	struct page *page = arg;

	add_job(page, column[0].n, column[1].n);
	if (page->full)
		db_skip_remaining_rows(page->db);
}

/* These two return the highest id that they have covered. */
static int64_t
search_to_page(struct page *page, const json_t *args, struct filter filter, struct window window)
{
	struct search search = { window };
	const GArray *found = search_jobs(page->db, args, filter, &search);

	for (guint i = 0; i < found->len && !page->full; i++) {
		const struct match *m = &g_array_index(found, struct match, i);

		add_job(page, m->id, m->bytes);
	}
	return search.window.to;
}

static int64_t
filter_to_page(struct page *page, struct filter filter, struct window window)
{
	const GArray *ids = window_read(page->db, filter, &window, PAGE);

	db_each(page->db, "filter_oldest", MATCH_ARGS(ids, filter, PAGE), add_to_page, page);
	return window.to;
}

static void
read_page_of_filter(struct db *db, struct change *c, struct page *page)
{
	struct change_progress *p = &c->latest;

	if (!p->asked_at)
		*p = (struct change_progress){
			.last = db_int(db, "id_below", ARGS(INT(INT64_MAX)), 0), .asked_at = db->now
		};
	struct filter filter = filter_read(db, c->op.req->args, c->action->states, p->asked_at);
	struct window rest = { p->next, p->last };
	int64_t to = search_is_needed(c->op.req->args) ?
	    search_to_page(page, c->op.req->args, filter, rest) :
	    filter_to_page(page, filter, rest);

	p->next = (page->full ? g_array_index(page->ids, int64_t, page->ids->len - 1) : to) + 1;
}

/* For many ids, next and last are places in their list. */
static void
read_page_of_ids(struct db *db, struct change *c, struct page *page)
{
	struct change_progress *p = &c->latest;
	const int64_t *ids = &g_array_index(c->ids, int64_t, p->next);
	int64_t count = MIN(c->ids->len - p->next, PAGE);

	p->last = c->ids->len - 1;
	db_each(db, "ids_sizes", ARGS(IDS(ids, count)), add_to_page, page);
	for (int64_t i = 0; i < count; i++, p->next++)
		if (page->full && ids[i] > g_array_index(page->ids, int64_t, page->ids->len - 1))
			break;
}

static GArray *
next_page(struct db *db, struct change *c)
{
	struct page page = { db, g_array_new(false, false, sizeof(int64_t)) };

	(c->ids ? read_page_of_ids : read_page_of_filter)(db, c, &page);
	return page.ids;
}

struct state_check {
	const struct change_action *action;
	GError **err;
};

/* The columns are id and state. */
static void
check_state(const struct cell *column, void *arg)
{
	const struct state_check *check = arg;

	if (!*check->err)
		is_in_right_state(check->action, column[0].n,
		    text_index(job_state_names, column[1].p), check->err);
}

/* Before the first page, so that a wrong id among many changes nothing either. */
static bool
check_all_ids(struct db *db, struct change *c)
{
	if (ids_exist(db, c->ids, &c->op.error))
		db_each(db, "jobs_shown_states", ARGS(IDS(c->ids->data, c->ids->len)), check_state,
		    &(struct state_check){ c->action, &c->op.error });
	return !c->op.error;
}

static void
run_change(struct db *db, struct op *op)
{
	struct change *c = (struct change *)op;

	c->latest = c->committed;
	c->roster = NULL;
	if (!c->dry_run) /* otherwise the store shows what earlier pages did */
		g_hash_table_remove_all(c->chosen);
	g_array_set_size(c->stopping, c->committed.stopping);

	if (c->ids && !is_in_one_transaction(c) && c->latest.next == 0 && !check_all_ids(db, c))
		return;
	g_autoptr(GArray) ids = is_in_one_transaction(c) ? g_array_ref(c->ids) : next_page(db, c);
	GPtrArray *jobs = jobs_query(db, c->action->statement, ARGS(IDS(ids->data, ids->len)));

	if (jobs->len < ids->len) {
		op->busy = !is_in_one_transaction(c) || ids_exist(db, ids, &op->error);
	} else if (must_wait_for_recall(c, jobs)) {
		op->busy = true;
		db->news |= NEWS_RECALL;
	} else {
		change_jobs(db, c, jobs);
	}
	c->latest.stopping = c->stopping->len;
}

static void
change_done(struct op *op)
{
	struct change *c = (struct change *)op;

	if (op->error && c->committed.count > 0 && !c->dry_run)
		g_prefix_error(&op->error,
		    "%" PRId64 " jobs were %s, and then: ", c->committed.count, c->action->past);
	if (op->error)
		return;
	c->committed = c->latest;
	if (!is_in_one_transaction(c) && c->latest.next <= c->latest.last) {
		op_post(op);
		return;
	}
	op->result =
	    json_pack("{sI sb}", "count", (json_int_t)c->latest.count, "dry_run", c->dry_run);
	c->action->on_finished(c);
}

static void
change_clear(struct op *op)
{
	struct change *c = (struct change *)op;

	g_clear_pointer(&c->ids, g_array_unref);
	g_array_unref(c->stopping);
	g_free(c->warning);
	g_hash_table_unref(c->chosen);
}

void
change_start(struct request *req, const struct change_action *action)
{
	static const struct op_type change_op = { THREAD_WRITER, run_change, .done = change_done,
		.clear = change_clear };
	struct change *c = op_new(&change_op, sizeof *c, req);

	c->action = action;
	c->dry_run = get_bool(req->args, "dry_run");
	c->chosen = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
	c->stopping = g_array_new(false, false, sizeof(int64_t));
	if (filter_ids(req->args, &c->ids, &c->op.error))
		op_post(&c->op);
	else
		op_finish(&c->op);
}
