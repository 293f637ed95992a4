#include "supervisord/dispatch/prune.h"

#include <inttypes.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "supervisord/dispatch/output_files.h"
#include "supervisord/jobs/children.h"
#include "supervisord/jobs/filter.h"
#include "supervisord/jobs/local_host.h"
#include "supervisord/jobs/move.h"
#include "supervisord/pool/leftovers.h"
#include "supervisord/store/op.h"
#include "supervisord/store/store.h"
#include "supervisord/store/tally.h"

#define PAGE 500
#define NODES_KEPT (7 * DAY)

struct progress {
	int64_t last_id; /* that has been looked at */
	int64_t before;	 /* jobs that finished by this time are deleted */
	int64_t count;
	bool finished;
};

struct prune {
	struct op op;
	GArray *ids; /* for "delete" */
	int64_t age;
	bool dry_run;
	GArray *deleted;		   /* struct attempt_id, of this transaction */
	struct progress committed, latest; /* two, since a page may be rolled back and run again */
};

static retention_hook *on_retention;
static bool retention_running;
static int64_t retention_ran_at, retention_retry_at;

/*
 * A job that SQL has just submitted learns of its parents' failure only at its first recheck, so
 * a failed job must not be deleted before that.  Call this with the jobs' rows locked.
 */
static void
let_dependents_see(struct db *db, const GPtrArray *jobs)
{
	bool any_failed = false;

	for (guint i = 0; i < jobs->len; i++)
		any_failed |= ((struct job *)jobs->pdata[i])->state != JOB_COMPLETED;
	if (!db->shared || !any_failed || !db_int(db, "dependents_unrecorded", NULL, 0))
		return;
	rechecks_run(db);
	if (db_int(db, "dependents_unrecorded", NULL, 0))
		db_retry_later(db);
}

/* A followup needs its job's row, and may change it.  So the deletion is tried again after it. */
static void
wait_for_followups(struct db *db, const struct cell *ids)
{
	if (db_int(db, "followups_pending", ids, 0))
		db_retry_later(db);
}

static void
delete_jobs(struct db *db, struct prune *p, const GPtrArray *jobs)
{
	g_autoptr(GArray) ids = g_array_new(false, false, sizeof(int64_t));

	let_dependents_see(db, jobs);
	for (guint i = 0; i < jobs->len; i++) {
		const struct job *job = jobs->pdata[i];

		if (!state_is_final(job->state))
			continue;
		g_array_append_val(ids, job->id);
		g_array_append_vals(p->deleted, &(struct attempt_id){ job->id, job->attempt }, 1);
		tally_changes(db, &job->lane)[job->state]--;
	}

	const struct cell *args = ARGS(IDS(ids->data, ids->len));

	wait_for_followups(db, args);
	db_exec(db, "ids_retire", NULL);
	db_exec(db, "attempts_delete", args);
	db_exec(db, "steps_delete", args);
	db_send(db, "progress_delete", args);
	db_send(db, "causes_delete", args);
	db_send(db, "debounces_delete", args);
	db_send(db, "deadlines_forget", args);
	children_forget(db, ids);
	p->latest.count += db_exec(db, "jobs_delete", args);
	db->news |= NEWS_ENDED;
}

static void
begin_page(struct prune *p)
{
	p->latest = p->committed;
	g_array_set_size(p->deleted, 0);
}

static void
run_delete(struct db *db, struct op *op)
{
	struct prune *p = (struct prune *)op;
	GPtrArray *jobs =
	    jobs_query(db, "jobs_read_for_delete", ARGS(IDS(p->ids->data, p->ids->len)));

	begin_page(p);
	if (jobs->len < p->ids->len) {
		op->busy = ids_exist(db, p->ids, &op->error);
		return;
	}
	for (guint i = 0; i < jobs->len; i++) {
		const struct job *job = jobs->pdata[i];

		if (!state_is_final(job->state)) {
			fail(&op->error, ERR_WRONG_STATE,
			    "job %" PRId64
			    " is %s, and only finished jobs can be deleted; cancel it first",
			    job->id, job_state_names[job_shown_state(job)]);
			db_abort(db);
			return;
		}
		audit_add(db->audit, AUDIT_JOBS, "deleted", op->req->peer,
		    A_FIELDS(A_INT("job_id", job->id), A_STR("name", job->name)));
	}
	delete_jobs(db, p, jobs);
	p->latest.finished = true;
}

struct page {
	struct progress *progress;
	GArray *old;
	int64_t seen, created_at;
};

static void
add_if_old(const struct cell *column, void *arg)
{
	struct page *page = arg;

	page->seen++;
	page->progress->last_id = column[0].n;
	page->created_at = column[1].n;
	if (!column[2].null && column[2].n <= page->progress->before)
		g_array_append_vals(page->old, &column[0].n, 1);
}

static void
prune_other_tables(struct db *db, int64_t before)
{
	g_autoptr(local_host_t) local = local_host_ref();

	if (on_retention)
		on_retention(db, before);
	db_exec(db, "tally_fold", NULL);
	if (!db->shared)
		return;
	db_exec(db, "nodes_forget", ARGS(INT(db->now - NODES_KEPT)));
	db_exec(db, "batches_orphaned", ARGS(TEXT(local->node)));
}

static void
run_prune(struct db *db, struct op *op)
{
	struct prune *p = (struct prune *)op;
	g_autoptr(GArray) old = g_array_new(false, false, sizeof(int64_t));
	int64_t size = db_row_limit(db, PAGE);
	struct page page = { &p->latest, old };

	begin_page(p);
	if (!p->latest.before)
		p->latest.before = db->now - p->age;
	db_each(db, "jobs_oldest", ARGS(INT(p->latest.last_id), INT(size)), add_if_old, &page);
	if (p->dry_run)
		p->latest.count += old->len;
	else if (old->len > 0)
		delete_jobs(
		    db, p, jobs_query(db, "jobs_read_for_delete", ARGS(IDS(old->data, old->len))));

	/*
	 * Ids rise with time, so retention stops at the first job that is too young.
	 */
	p->latest.finished = page.seen < size || (!op->req && page.created_at > p->latest.before);
	if (p->latest.finished && !op->req)
		prune_other_tables(db, p->latest.before);
}

static void
prune_done(struct op *op)
{
	struct prune *p = (struct prune *)op;
	bool over = op->error || p->latest.finished;

	if (!op->error)
		p->committed = p->latest;
	if (over && !p->ids && !p->dry_run && (p->committed.count > 0 || (op->req && !op->error)))
		audit(AUDIT_JOBS, "pruned", op->req ? op->req->peer : NULL,
		    A_FIELDS(A_INT("count", p->committed.count), A_INT("older_than_ms", p->age)));
	if (over && !op->req)
		retention_running = false;
	/* It is tried again soon, so that a lasting failure shows as one. */
	if (op->error && !op->req)
		retention_retry_at = steady_now() + 3 * SECOND;
	if (op->error)
		return;
	if (over)
		op->result = json_pack("{sI}", "count", (json_int_t)p->committed.count);
	if (over && !p->ids)
		set_bool(op->result, "dry_run", p->dry_run);
	if (p->deleted->len > 0)
		output_files_remove(g_array_copy(p->deleted),
		    over ? g_steal_pointer(&op->req) : NULL, g_steal_pointer(&op->result));
	if (!over)
		op_post(op);
}

static void
prune_clear(struct op *op)
{
	struct prune *p = (struct prune *)op;

	g_clear_pointer(&p->ids, g_array_unref);
	g_array_unref(p->deleted);
}

static const struct op_type delete_op = { THREAD_WRITER, run_delete, .done = prune_done,
	.clear = prune_clear };
static const struct op_type prune_op = { THREAD_WRITER, run_prune, .activity = "deleting old jobs",
	.done = prune_done, .clear = prune_clear };

static struct prune *
prune_new(const struct op_type *type, struct request *req, int64_t age)
{
	struct prune *p = op_new(type, sizeof *p, req);

	p->age = age;

	p->deleted = g_array_new(false, false, sizeof(struct attempt_id));
	return p;
}

void
prune_ids(struct request *req, GArray *ids)
{
	struct prune *p = prune_new(&delete_op, req, 0);

	p->ids = ids;
	op_post(&p->op);
}

void
prune_older_than(struct request *req, int64_t age, bool dry_run)
{
	struct prune *p = prune_new(&prune_op, req, age);

	p->dry_run = dry_run;
	op_post(&p->op);
}

void
retention_set_hook(retention_hook *hook)
{
	on_retention = hook;
}

void
retention_tick(void)
{
	int64_t retention = local_host()->retention ? local_host()->retention : DURATION_MAX;

	int64_t due =
	    retention_retry_at ? retention_retry_at : retention_ran_at + MIN(retention / 10, HOUR);

	if (retention_running || (retention_ran_at && steady_now() < due))
		return;
	retention_retry_at = 0;
	retention_running = true;
	/* Not at the start, which should be quick. */
	if (retention_ran_at)
		output_files_remove_orphans();
	retention_ran_at = steady_now();
	op_post(&prune_new(&prune_op, NULL, retention)->op);
}
