#include "supervisord/jobs/dependencies.h"

#include <inttypes.h>

#include "lib/base/text.h"
#include "supervisord/jobs/recheck.h"
#include "supervisord/jobs/transition.h"

#define CANCEL_PAGE 1000

/* A job that some of those being resolved run after. */
struct parent {
	int64_t id;
	bool exists;
	enum job_state state;
	bool is_held; /* its row is locked, and it is still unfinished */
};

/* A job that goes on waiting. */
struct dependent {
	struct job *job;
	GArray *unfinished; /* the ids of such parents */
};

static GArray *
parent_ids(struct job *job)
{
	return value_ids(json_object_get(job_spec(job), "after"));
}

static void
set_parent_state(const struct cell *column, void *parents)
{
	struct parent *p = g_hash_table_lookup(parents, &column[0].n);

	p->exists = true;
	p->state = text_index(job_state_names, column[1].p);
}

/* Returns struct parent by id, for all the parents of the jobs. */
static GHashTable *
read_parents(struct db *db, const GPtrArray *jobs)
{
	GHashTable *parents = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
	g_autoptr(GArray) all = g_array_new(false, false, sizeof(int64_t));

	for (guint i = 0; i < jobs->len; i++) {
		g_autoptr(GArray) ids = parent_ids(jobs->pdata[i]);

		for (guint k = 0; k < ids->len; k++) {
			struct parent p = { g_array_index(ids, int64_t, k) };

			if (g_hash_table_contains(parents, &p.id))
				continue;
			g_hash_table_add(parents, g_memdup2(&p, sizeof p));
			g_array_append_val(all, p.id);
		}
	}
	db_each(db, "jobs_states", ARGS(IDS(all->data, all->len)), set_parent_state, parents);
	return parents;
}

static struct parent *
parent_at(GHashTable *parents, const GArray *ids, guint i)
{
	return g_hash_table_lookup(parents, &g_array_index(ids, int64_t, i));
}

/* Leaves out the dependents whose parents have been told of them before. */
static void
drop_subscribed(struct db *db, GArray *waiting)
{
	g_autoptr(GArray) ids = g_array_new(false, false, sizeof(int64_t));

	for (guint i = 0; i < waiting->len; i++)
		g_array_append_val(ids, g_array_index(waiting, struct dependent, i).job->id);

	g_autoptr(GArray) known =
	    db_ids(db, "dependents_subscribed", ARGS(IDS(ids->data, ids->len)));

	/* Both are in the order of ids. */
	for (guint i = waiting->len, k = known->len; k > 0 && i-- > 0;) {
		if (g_array_index(ids, int64_t, i) != g_array_index(known, int64_t, k - 1))
			continue;
		g_array_remove_index(waiting, i);
		k--;
	}
}

static void
hold_parents(struct db *db, const GArray *waiting, GHashTable *parents)
{
	g_autoptr(GArray) ids = g_array_new(false, false, sizeof(int64_t));

	for (guint i = 0; i < waiting->len; i++) {
		const GArray *more = g_array_index(waiting, struct dependent, i).unfinished;

		g_array_append_vals(ids, more->data, more->len);
	}

	g_autoptr(GArray) held = db_ids(db, "parents_hold", ARGS(IDS(ids->data, ids->len)));

	for (guint i = 0; i < held->len; i++)
		parent_at(parents, held, i)->is_held = true;
}

static bool
all_are_held(GHashTable *parents, const GArray *ids)
{
	for (guint i = 0; i < ids->len; i++)
		if (!parent_at(parents, ids, i)->is_held)
			return false;
	return true;
}

/*
 * Records that the parents are to wake the jobs.  Their rows are locked meanwhile, so that none can
 * become final without seeing the record.
 */
static void
subscribe_to_parents(struct db *db, GArray *waiting, GHashTable *parents)
{
	if (waiting->len > 0)
		drop_subscribed(db, waiting);
	if (waiting->len > 0)
		hold_parents(db, waiting, parents);
	for (guint i = 0; i < waiting->len; i++) {
		const struct dependent *d = &g_array_index(waiting, struct dependent, i);

		if (all_are_held(parents, d->unfinished))
			db_send(db, "dependencies_add",
			    ARGS(IDS(d->unfinished->data, d->unfinished->len), INT(d->job->id),
				INT(get_bool(job_spec(d->job), "always"))));
		else
			recheck_job_later(db, d->job->id);
	}
}

static void
end_as_cancelled(struct db *db, struct job *job, int64_t parent, const char *failed_as)
{
	job_end(job, JOB_CANCELLED,
	    db_printf(db, "cancelled because job %" PRId64 ", which it was to run after, is %s",
		parent, failed_as),
	    db->now);
	audit_add(db->audit, AUDIT_JOBS, "cancelled", NULL,
	    A_FIELDS(
		A_INT("job_id", job->id), A_STR("name", job->name), A_STR("reason", job->error)));
}

/*
 * Cancels the job if a parent has ended without completing.  A parent that has been deleted no
 * longer counts, unless it failed while the job waited.
 */
static bool
cancel_if_parent_failed(struct db *db, struct job *job, const GArray *ids, GHashTable *parents)
{
	const char *failed_as = "deleted, and did not complete";
	int64_t failed = 0;
	bool some_are_gone = false;

	for (guint i = 0; i < ids->len; i++) {
		const struct parent *p = parent_at(parents, ids, i);

		some_are_gone |= !p->exists;
		if (!p->exists || !state_is_final(p->state) || p->state == JOB_COMPLETED ||
		    (failed && failed < p->id))
			continue;
		failed = p->id;
		failed_as = job_state_names[p->state];
	}
	if (!failed && some_are_gone)
		failed = db_int(db, "parent_lost", ARGS(INT(job->id)), 0);
	if (!failed)
		return false;
	db_send(db, "causes_add", ARGS(IDS(ids->data, ids->len), INT(job->id)));
	db_send(db, "dependencies_forget", ARGS(IDS(&job->id, 1)));
	end_as_cancelled(db, job, failed, failed_as);
	return true;
}

/* Returns whether it has changed the job.  If not, it adds it to waiting. */
static bool
resolve(struct db *db, struct job *job, GHashTable *parents, GArray *waiting)
{
	g_autoptr(GArray) ids = parent_ids(job);
	struct dependent d = { job, db_array(db, sizeof(int64_t)) };

	if (!get_bool(job_spec(job), "always") && cancel_if_parent_failed(db, job, ids, parents))
		return true;
	for (guint i = 0; i < ids->len; i++) {
		const struct parent *p = parent_at(parents, ids, i);

		if (p->exists && !state_is_final(p->state))
			g_array_append_vals(d.unfinished, &p->id, 1);
	}
	if (d.unfinished->len > 0) {
		g_array_append_val(waiting, d);
		return false;
	}
	job->waits_for_parents = false;
	job->state = state_when_free(job, db->now);
	return true;
}

/* A parent is older than its dependents, so in the order of ids it is decided before them. */
GPtrArray *
dependencies_resolve(struct db *db, const GPtrArray *jobs)
{
	GPtrArray *changed = g_ptr_array_new();

	if (jobs->len == 0)
		return changed;

	g_autoptr(GHashTable) parents = read_parents(db, jobs);
	g_autoptr(GArray) waiting = g_array_new(false, false, sizeof(struct dependent));

	for (guint i = 0; i < jobs->len && !db->fault; i++) {
		struct job *job = jobs->pdata[i];
		struct parent *as_parent = g_hash_table_lookup(parents, &job->id);

		if (!job->waits_for_parents || !resolve(db, job, parents, waiting))
			continue;
		g_ptr_array_add(changed, job);
		if (as_parent)
			as_parent->state = job->state;
	}
	subscribe_to_parents(db, waiting, parents);
	return changed;
}

struct link {
	int64_t child, parent;
	int parent_state; /* -1 if it is deleted */
};

static void
add_link(const struct cell *column, void *links)
{
	struct link link = { column[0].n, column[1].n,
		column[2].null ? -1 : text_index(job_state_names, column[2].p) };

	g_array_append_vals(links, &link, 1);
}

static int
by_child(const void *pa, const void *pb)
{
	const struct link *a = pa, *b = pb;

	if (a->child != b->child)
		return a->child < b->child ? -1 : 1;
	return (a->parent > b->parent) - (a->parent < b->parent);
}

/* Locks the rows of the links' children, as far as it can, and returns those jobs by id. */
static GHashTable *
lock_children(struct db *db, const GArray *links)
{
	g_autoptr(GArray) ids = g_array_new(false, false, sizeof(int64_t));

	for (guint i = 0; i < links->len; i++)
		g_array_append_val(ids, g_array_index(links, struct link, i).child);
	return jobs_lock_by_id(db, ids);
}

/* A parent is older than its dependents, so in the order of ids it is decided before them. */
GPtrArray *
dependencies_cancel_after_failed(struct db *db, const GArray *ids)
{
	g_autoptr(GArray) links = g_array_new(false, false, sizeof(struct link));
	GPtrArray *cancelled = g_ptr_array_new();

	db_each(db, "dependents_to_cancel",
	    ARGS(IDS(ids->data, ids->len), INT(db_row_limit(db, CANCEL_PAGE))), add_link, links);
	if (links->len == 0)
		return cancelled;
	g_array_sort(links, by_child);

	g_autoptr(GHashTable) jobs = lock_children(db, links);

	for (guint i = 0; i < links->len; i++) {
		const struct link *link = &g_array_index(links, struct link, i);
		const struct job *parent = g_hash_table_lookup(jobs, &link->parent);
		struct job *job = g_hash_table_lookup(jobs, &link->child);
		int state = parent ? (int)parent->state : link->parent_state;

		if (!job || job->state != JOB_BLOCKED || !job->waits_for_parents ||
		    (state != JOB_DEAD && state != JOB_CANCELLED))
			continue;
		end_as_cancelled(db, job, link->parent, job_state_names[state]);
		g_ptr_array_add(cancelled, job);
	}

	const GArray *ended = job_ids(db, (struct job **)cancelled->pdata, cancelled->len);

	db_send(db, "causes_add_dependencies", ARGS(IDS(ended->data, ended->len)));
	db_send(db, "dependencies_forget", ARGS(IDS(ended->data, ended->len)));
	return cancelled;
}
