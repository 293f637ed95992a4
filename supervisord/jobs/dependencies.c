#include "supervisord/jobs/dependencies.h"

#include <inttypes.h>

#include "lib/base/text.h"
#include "supervisord/jobs/recheck.h"
#include "supervisord/jobs/transition.h"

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
cancel_dependant(struct db *db, struct job *job, const GArray *ids, const struct parents *p)
{
	db_send(db, "causes_add", ARGS(IDS(ids->data, ids->len), INT(job->id)));
	db_exec(db, "dependencies_forget", ARGS(IDS(&job->id, 1)));
	job_end(job, JOB_CANCELLED,
	    db_printf(db, "cancelled because job %" PRId64 ", which it was to run after, is %s",
		p->failed, p->failed_as),
	    db->now);
	audit_add(db->audit, AUDIT_JOBS, "cancelled", NULL,
	    A_FIELDS(
		A_INT("job_id", job->id), A_STR("name", job->name), A_STR("reason", job->error)));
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
