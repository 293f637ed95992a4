#include <inttypes.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "supervisord/dispatch/listen.h"
#include "supervisord/dispatch/output.h"
#include "supervisord/dispatch/prune.h"
#include "supervisord/jobs/filter.h"
#include "supervisord/jobs/local_host.h"
#include "supervisord/pool/leftovers.h"
#include "supervisord/store/tally.h"

#define PAGE 500
#define NODES_KEPT (7 * DAY)

struct progress {
	int64_t after, before; /* ids, and times of finishing */
	int64_t count;
	bool finished;
};

struct prune {
	struct op op;
	GArray *ids; /* for "delete" */
	int64_t age;
	bool dry_run;
	GArray *gone; /* struct attempt_id, of this transaction */
	struct progress committed, latest;
};

static bool retaining;
static int64_t retained_at;

static void
delete_jobs(struct db *db, struct prune *p, const GPtrArray *jobs)
{
	g_autoptr(GArray) ids = g_array_new(false, false, sizeof(int64_t));

	for (guint i = 0; i < jobs->len; i++) {
		const struct job *job = jobs->pdata[i];

		if (!state_is_final(job->state))
			continue;
		g_array_append_val(ids, job->id);
		g_array_append_vals(p->gone, &(struct attempt_id){ job->id, job->attempt }, 1);
		tally_changes(db, &job->lane)[job->state]--;
	}

	const struct cell *args = ARGS(IDS(ids->data, ids->len));

	db_exec(db, "ids_retire", NULL);
	db_exec(db, "attempts_delete", args);
	db_exec(db, "steps_delete", args);
	p->latest.count += db_exec(db, "jobs_delete", args);
	db->news |= NEWS_ENDED;
}

static void
begin_page(struct prune *p)
{
	p->latest = p->committed;
	g_array_set_size(p->gone, 0);
}

static void
run_delete(struct db *db, struct op *op)
{
	struct prune *p = (struct prune *)op;
	GPtrArray *jobs =
	    jobs_query(db, "jobs_read_for_update_no_spec", ARGS(IDS(p->ids->data, p->ids->len)));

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
			    job->id, job_state_names[job->state]);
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
consider(const struct cell *column, void *arg)
{
	struct page *page = arg;

	page->seen++;
	page->progress->after = column[0].n;
	page->created_at = column[1].n;
	if (!column[2].null && column[2].n <= page->progress->before)
		g_array_append_vals(page->old, &column[0].n, 1);
}

static void
forget_the_rest(struct db *db, int64_t before)
{
	g_autoptr(local_host_t) local = local_host_ref();

	if (queue_listener.expire)
		queue_listener.expire(db, before);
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
	struct page page = { &p->latest, old };

	begin_page(p);
	if (!p->latest.before)
		p->latest.before = db->now - p->age;
	db_each(db, "jobs_oldest", ARGS(INT(p->latest.after), INT(PAGE)), consider, &page);
	if (p->dry_run)
		p->latest.count += old->len;
	else if (old->len > 0)
		delete_jobs(db, p,
		    jobs_query(db, "jobs_read_for_update_no_spec", ARGS(IDS(old->data, old->len))));

	/* Ids follow time but for steps of the clock, which retention can leave to a later round.
	 */
	p->latest.finished = page.seen < PAGE || (!op->req && page.created_at > p->latest.before);
	if (p->latest.finished && !op->req)
		forget_the_rest(db, p->latest.before);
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
		retaining = false;
	if (op->error)
		return;
	if (over)
		op->result = json_pack("{sI}", "count", (json_int_t)p->committed.count);
	if (over && !p->ids)
		set_bool(op->result, "dry_run", p->dry_run);
	if (p->gone->len > 0)
		output_remove(g_array_copy(p->gone), over ? g_steal_pointer(&op->req) : NULL,
		    g_steal_pointer(&op->result));
	if (!over)
		op_post(op);
}

static void
prune_clear(struct op *op)
{
	struct prune *p = (struct prune *)op;

	g_clear_pointer(&p->ids, g_array_unref);
	g_array_unref(p->gone);
}

static const struct op_type delete_op = { THREAD_WRITER, run_delete, .done = prune_done,
	.clear = prune_clear };
static const struct op_type prune_op = { THREAD_WRITER, run_prune, .done = prune_done,
	.clear = prune_clear };

static struct prune *
prune_new(const struct op_type *type, struct request *req, int64_t age)
{
	struct prune *p = op_new(type, sizeof *p, req);

	p->age = age;
	p->dry_run = req && get_bool(req->args, "dry_run");
	p->gone = g_array_new(false, false, sizeof(struct attempt_id));
	return p;
}

void
queue_delete(struct request *req)
{
	struct prune *p = prune_new(&delete_op, req, 0);

	if (filter_ids(req->args, &p->ids, &p->op.error))
		op_post(&p->op);
	else
		op_finish(&p->op);
}

void
queue_prune(struct request *req)
{
	op_post(&prune_new(&prune_op, req, get_int(req->args, "older_than_ms", 0))->op);
}

void
prune_tick(void)
{
	int64_t retention = local_host()->retention ? local_host()->retention : DURATION_MAX;

	if (retaining || (retained_at && steady_now() - retained_at < MIN(retention / 10, HOUR)))
		return;
	retaining = true;
	/* Not at the start, which should be quick. */
	if (retained_at)
		output_sweep();
	retained_at = steady_now();
	op_post(&prune_new(&prune_op, NULL, retention)->op);
}
