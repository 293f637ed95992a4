#include "supervisord/jobs/dependencies.h"

#include <inttypes.h>

#include "lib/base/text.h"
#include "supervisord/jobs/recheck.h"
#include "supervisord/jobs/transition.h"

#define DOOMED_PAGE 1000

struct parents {
	GArray *unfinished;
	int64_t failed; /* the first that ended without completing */
	const char *failed_as;
	guint found;
};

static void
note_parent(const struct cell *column, void *arg)
{
	struct parents *p = arg;
	enum job_state state = text_index(job_state_names, column[1].p);

	p->found++;
	if (!state_is_final(state)) {
		g_array_append_vals(p->unfinished, &column[0].n, 1);
	} else if (state != JOB_COMPLETED && !p->failed) {
		p->failed = column[0].n;
		p->failed_as = job_state_names[state];
	}
}

/*
 * Records that the parents are to wake the job.  Their rows are locked meanwhile, so that none can
 * become final without seeing the record.
 */
static void
subscribe_to_parents(struct db *db, const struct job *job, const GArray *parents, bool always)
{
	if (db_int(db, "dependencies_exist", ARGS(INT(job->id)), 0))
		return;

	g_autoptr(GArray) held = db_ids(db, "parents_hold", ARGS(IDS(parents->data, parents->len)));

	if (held->len == parents->len)
		db_exec(db, "dependencies_add",
		    ARGS(IDS(parents->data, parents->len), INT(job->id), INT(always)));
	else
		recheck_job_later(db, job->id);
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

static void
cancel_dependant(struct db *db, struct job *job, const GArray *ids, const struct parents *p)
{
	db_send(db, "causes_add", ARGS(IDS(ids->data, ids->len), INT(job->id)));
	db_exec(db, "dependencies_forget", ARGS(IDS(&job->id, 1)));
	end_as_cancelled(db, job, p->failed, p->failed_as);
}

/* A parent that has been deleted no longer counts, unless it failed while the job waited. */
bool
dependencies_resolve(struct db *db, struct job *job)
{
	g_autoptr(GArray) ids = value_ids(json_object_get(job_spec(job), "after"));
	g_autoptr(GArray) unfinished = g_array_new(false, false, sizeof(int64_t));
	struct parents p = { unfinished };
	bool always = get_bool(job_spec(job), "always");

	db_each(db, "jobs_states", ARGS(IDS(ids->data, ids->len)), note_parent, &p);
	if (!p.failed && p.found < ids->len) {
		p.failed = db_int(db, "parent_lost", ARGS(INT(job->id)), 0);
		p.failed_as = "deleted, and did not complete";
	}
	if (p.failed && !always) {
		cancel_dependant(db, job, ids, &p);
	} else if (unfinished->len > 0) {
		subscribe_to_parents(db, job, unfinished, always);
		return false;
	} else {
		job->waits_for_parents = false;
		job->state = state_when_free(job, db->now);
	}
	return true;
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

/* A parent is older than its dependants, so in the order of ids it is decided before them. */
GPtrArray *
dependencies_cancel_doomed(struct db *db, const GArray *ids)
{
	g_autoptr(GArray) links = g_array_new(false, false, sizeof(struct link));
	GPtrArray *cancelled = g_ptr_array_new();

	db_each(db, "dependants_doomed",
	    ARGS(IDS(ids->data, ids->len), INT(db_row_limit(db, DOOMED_PAGE))), add_link, links);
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
