#include "supervisord/jobs/child_submit.h"

#include <inttypes.h>
#include <string.h>

#include "lib/base/error.h"
#include "lib/base/text.h"
#include "supervisord/jobs/children.h"
#include "supervisord/jobs/roster.h"
#include "supervisord/jobs/steps.h"

bool
is_same_child_set(const struct admission *a, const struct admission *b)
{
	return a->child && b->child && a->child->parent == b->child->parent &&
	    a->child->attempt == b->child->attempt && strcmp(a->child->set, b->child->set) == 0;
}

static void
refuse_all(struct admission **list, size_t n, const GError *error)
{
	for (size_t i = 0; i < n; i++)
		admission_refuse(list[i], error);
}

/* Submits that are still without a child, in queues by a request's number or by digest. */
struct matching {
	GHashTable *queues;
	GArray *keys;
	guint longest;
};

static void
match_later(struct matching *m, int64_t *key, struct admission *a)
{
	GQueue *queue = g_hash_table_lookup(m->queues, key);

	if (!queue) {
		g_hash_table_insert(m->queues, key, queue = g_queue_new());
		g_array_append_vals(m->keys, key, 1);
	}
	g_queue_push_tail(queue, a);
	m->longest = MAX(m->longest, queue->length);
}

/* The columns are the key, and the child's id and state. */
static void
match_child(const struct cell *column, void *queues)
{
	struct admission *a = g_queue_pop_head(g_hash_table_lookup(queues, &column[0].n));

	if (!a)
		return;
	a->row.result = ADMIT_DUPLICATE;
	a->row.id = column[1].n;
	a->row.state = column[2].null ? JOB_CANCELLED : text_index(job_state_names, column[2].p);
}

/* Makes duplicates of the submits whose children exist, and returns the others. */
static GPtrArray *
match(struct db *db, int64_t set, const GPtrArray *list, bool by_request)
{
	g_autoptr(GHashTable) queues =
	    g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, (GDestroyNotify)g_queue_free);
	struct matching m = { queues, db_array(db, sizeof(int64_t)) };
	GPtrArray *rest = db_keep(db, g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref);
	int64_t attempt = 0;

	for (guint i = 0; set && i < list->len; i++) {
		struct admission *a = list->pdata[i];

		attempt = a->child->attempt;
		if (!by_request || a->child->request)
			match_later(&m, by_request ? &a->child->request : &a->child->digest, a);
	}
	if (m.keys->len > 0 && by_request)
		db_each(db, "children_by_request",
		    ARGS(IDS(m.keys->data, m.keys->len), INT(set), INT(attempt)), match_child,
		    queues);
	else if (m.keys->len > 0 && attempt > 1)
		db_each(db, "children_by_digest",
		    ARGS(IDS(m.keys->data, m.keys->len), INT(set), INT(attempt), INT(m.longest)),
		    match_child, queues);
	for (guint i = 0; i < list->len; i++)
		if (((struct admission *)list->pdata[i])->row.result != ADMIT_DUPLICATE)
			g_ptr_array_add(rest, list->pdata[i]);
	return rest;
}

/* Writes the rows of the children whose submits had this result, and returns their ids. */
static const GArray *
write_children(struct db *db, int64_t set, const GPtrArray *list, enum admit_result result)
{
	g_autoptr(GArray) cells = cells_new();
	GArray *ids = db_array(db, sizeof(int64_t));

	for (guint i = 0; i < list->len; i++) {
		const struct admission *a = list->pdata[i];

		if (a->row.result != result || a->row.dry_run)
			continue;
		g_array_append_val(ids, a->row.id);
		cells_add(cells,
		    ARGS(INT(a->row.id), INT(set ? set : g_array_index(ids, int64_t, 0)),
			INT(a->child->digest), INT(a->child->attempt),
			INT_IF(a->child->request, a->child->request)));
	}
	db_many(db, "children_write", cells, ids->len, NULL);
	return ids;
}

static bool
may_add(struct db *db, const struct job *parent, const char *name, struct child_set set,
    int64_t depth, GError **err)
{
	if (depth > CHILD_DEPTH_MAX)
		return fail(err, ERR_TOO_LARGE,
		    "children nest at most %d deep, and job %" PRId64
		    " is that deep; have a job further up submit this one, or leave out --child",
		    CHILD_DEPTH_MAX, parent->id);
	if (set.id ? set.joined : step_exists(db, parent, STEP_JOIN, name))
		return fail(err, ERR_WRONG_STATE,
		    "job %" PRId64
		    " has joined the set %s, and this submit is not one of those that "
		    "made it; give a new set another name, and keep a child's options the same in "
		    "every attempt",
		    parent->id, name);
	return roster_check_upgraded(db, "--child", err);
}

/* Of the job and those above it, the ones that are unfinished.  The transaction owns the array. */
static const GPtrArray *
read_ancestors(struct db *db, int64_t id)
{
	GPtrArray *jobs = db_keep(db, g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref);

	for (struct job *job; id && (job = job_read(db, id)); id = job->parent)
		if (!state_is_final(job->state))
			g_ptr_array_add(jobs, job);
	return jobs;
}

/* The option by which the child would wait for the job to finish, or NULL. */
static const char *
option_that_waits_for(const struct admission *a, struct job *job)
{
	const char *tag = get_str(a->spec, "after_tag");
	const json_t *id;
	size_t i;

	if (a->lock && g_strcmp0(a->lock, job->lock) == 0)
		return get_str(a->spec, "lock_path") ? "--lock-path" : "--lock";
	json_array_foreach (json_object_get(a->spec, "after"), i, id)
		if (json_integer_value(id) == job->id)
			return "--after";
	return tag && list_has(json_object_get(job_spec(job), "tags"), tag) ? "--after-tag" : NULL;
}

static bool
check_no_cycle(const struct admission *a, const GPtrArray *ancestors, GError **err)
{
	for (guint i = 0; i < ancestors->len; i++) {
		struct job *job = ancestors->pdata[i];
		const char *option = option_that_waits_for(a, job);

		if (option)
			return fail(err, ERR_INVALID,
			    "with this %s the child could not start until job %" PRId64
			    ", its %s, has finished, so a join would wait for ever; leave out %s "
			    "or --child",
			    option, job->id, i == 0 ? "parent" : "ancestor", option);
	}
	return true;
}

/* Refuses the children that would wait for a job above them, and takes them out of the list. */
static void
refuse_cycles(struct db *db, int64_t parent, GPtrArray *list)
{
	const GPtrArray *ancestors = NULL;

	for (guint i = list->len; i-- > 0;) {
		struct admission *a = list->pdata[i];
		g_autoptr(GError) err = NULL;

		if (!a->lock && !a->row.after && !get_str(a->spec, "after_tag"))
			continue;
		if (!ancestors)
			ancestors = read_ancestors(db, parent);
		if (check_no_cycle(a, ancestors, &err))
			continue;
		admission_refuse(a, err);
		g_ptr_array_remove_index(list, i);
	}
}

/* A key or a limit may have answered with some other job, for which a join would not wait. */
static void
refuse_stand_ins(struct db *db, int64_t set, const GPtrArray *list)
{
	for (guint i = 0; i < list->len; i++) {
		struct admission *a = list->pdata[i];
		g_autoptr(GError) err = NULL;

		if ((a->row.result != ADMIT_DUPLICATE && !admission_is_coalesced(a)) ||
		    db_int(db, "child_in_set", ARGS(INT(a->row.id), INT(set)), 0))
			continue;
		fail(&err, ERR_WRONG_STATE,
		    "job %" PRId64
		    " would stand for this one, because of %s, and it is no child in "
		    "the set %s; submit the child without that",
		    a->row.id,
		    a->row.result == ADMIT_DUPLICATE ? "--idempotency-key" :
						       "the limit on its name",
		    a->child->set);
		admission_refuse(a, err);
	}
}

/* --after may have cancelled some before they were known to be children. */
static void
count_those_finished(struct db *db, const GPtrArray *list)
{
	g_autoptr(GArray) ids = g_array_new(false, false, sizeof(int64_t));

	for (guint i = 0; i < list->len; i++) {
		const struct new_job *row = &((struct admission *)list->pdata[i])->row;

		if (row->result == ADMIT_OK && state_is_final(row->state))
			g_array_append_val(ids, row->id);
	}
	children_count(db, ids);
}

static void
add_children(struct db *db, const struct job *parent, struct child_set set, GPtrArray *new,
    submit_fn *submit)
{
	struct admission **list = (struct admission **)new->pdata;
	const struct child_request *first = list[0]->child;
	int64_t depth = db_int(db, "job_depth", ARGS(INT(parent->id)), 0) + 1;
	g_autoptr(GError) err = NULL;

	if (!may_add(db, parent, first->set, set, depth, &err)) {
		refuse_all(list, new->len, err);
		return;
	}
	submit(db, list, new->len);

	const GArray *ids = write_children(db, set.id, new, ADMIT_OK);

	if (ids->len > 0 && !set.id) {
		set.id = g_array_index(ids, int64_t, 0);
		db_send(db, "child_set_add",
		    ARGS(INT(parent->id), TEXT(first->set), INT(set.id), TEXT(first->step)));
	}
	db_send(db, "jobs_set_parent", ARGS(IDS(ids->data, ids->len), INT(parent->id), INT(depth)));
	refuse_stand_ins(db, set.id, new);
	count_those_finished(db, new);
}

void
children_submit(struct db *db, struct admission **list, size_t n, submit_fn *submit)
{
	const struct child_request *first = list[0]->child;
	g_autoptr(GPtrArray) all = g_ptr_array_sized_new(n);
	g_autoptr(GError) err = NULL;
	bool busy;

	for (size_t i = 0; i < n; i++) {
		list[i]->row.result = ADMIT_BUSY;
		g_ptr_array_add(all, list[i]);
	}

	const struct job *parent = job_read_running(db, first->parent, first->attempt, &busy, &err);

	if (err)
		refuse_all(list, n, err);
	if (!parent)
		return;

	struct child_set set = child_set_read(db, parent->id, first->set);
	GPtrArray *unsent = match(db, set.id, all, true), *new = match(db, set.id, unsent, false);

	write_children(db, set.id, unsent, ADMIT_DUPLICATE);
	refuse_cycles(db, parent->id, new);
	if (new->len > 0)
		add_children(db, parent, set, new, submit);
}
