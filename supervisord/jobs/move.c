#include "supervisord/jobs/move.h"

#include "supervisord/jobs/announce.h"
#include "supervisord/jobs/children.h"
#include "supervisord/jobs/dependencies.h"
#include "supervisord/jobs/lock.h"
#include "supervisord/jobs/on_failure.h"
#include "supervisord/jobs/recheck.h"
#include "supervisord/jobs/wake.h"
#include "supervisord/store/followup.h"

static final_hook *on_scheduled_job_final;

void
jobs_set_schedule_hook(final_hook *hook)
{
	on_scheduled_job_final = hook;
}

static void
on_final(struct db *db, struct job *job)
{
	if (job->state == JOB_DEAD)
		report_dead_job(db, job);
	if (job->schedule && on_scheduled_job_final)
		on_scheduled_job_final(db, job);
}

/* Ids of the jobs that one call has found to be final. */
struct finished {
	GArray *all, *children;
	GArray *cancelled; /* after they had run, so that they may have children or a timeout */
	bool any_failed;
};

static void
add_finished(struct finished *f, const struct job *job)
{
	g_array_append_val(f->all, job->id);
	if (job->parent)
		g_array_append_val(f->children, job->id);
	if (job->state == JOB_CANCELLED && job->attempt > 0)
		g_array_append_val(f->cancelled, job->id);
	f->any_failed |= job->state != JOB_COMPLETED;
}

static void
wake_dependents(struct db *db, const struct finished *f)
{
	const struct cell *parents = ARGS(IDS(f->all->data, f->all->len));

	if (f->all->len == 0 || db_exec(db, "dependents_recheck", parents) == 0)
		return;
	db_send(db, "dependents_forget", parents);
	if (f->any_failed)
		db_send(db, "dependents_fail", parents);
	rechecks_run(db);
}

static void
pass_on_locks(struct db *db, struct job **jobs, size_t n)
{
	g_autoptr(GPtrArray) locks = g_ptr_array_new();

	for (size_t i = 0; i < n; i++) {
		const struct job *job = jobs[i];

		if (job->lock && !job->missed &&
		    (state_is_final(job->state) || (job->state == JOB_BLOCKED && !job->started_at)))
			g_ptr_array_add(locks, (char *)job->lock);
	}
	locks_assign(db, locks);
}

void
jobs_moved(struct db *db, struct job **jobs, size_t n)
{
	ASSERT_STORE_THREAD();
	g_autoptr(GArray) all = g_array_new(false, false, sizeof(int64_t));
	g_autoptr(GArray) children = g_array_new(false, false, sizeof(int64_t));
	g_autoptr(GArray) cancelled = g_array_new(false, false, sizeof(int64_t));
	struct finished finished = { all, children, cancelled };

	pass_on_locks(db, jobs, n);
	for (size_t i = 0; i < n && !db->fault; i++) {
		struct job *job = jobs[i];
		bool final = state_is_final(job->state);

		if (job->missed)
			continue;
		job_announce(db, &job->lane, job->state, job->priority, job->turn);
		if (job_is_ahead(job) && job->requested_outcome == OUTCOME_CANCELLED)
			db->news |= NEWS_RECALL;
		/* What it waits for may have come while its attempt was being ended. */
		if (job->gate && job_may_wake(db, job))
			followup_add(
			    db, (struct followup){ job->id, .action = FOLLOWUP_WAKE }, AT_ONCE);
		if (!final)
			continue;
		db->news |= NEWS_ENDED;
		add_finished(&finished, job);
		on_final(db, job);
	}
	children_count(db, children);
	if (cancelled->len > 0) {
		db_send(db, "timeouts_forget", ARGS(IDS(cancelled->data, cancelled->len)));
		children_cancel(db, cancelled);
	}
	wake_dependents(db, &finished);
}

void
jobs_move(struct db *db, struct job **jobs, size_t n)
{
	jobs_write(db, jobs, n);
	jobs_moved(db, jobs, n);
}

static void
run_recheck(struct db *db, const struct recheck *recheck, GPtrArray *locks)
{
	bool busy = false;
	struct job *job = recheck->job ? job_read_for_update(db, recheck->job, &busy) : NULL;
	const char *lock = job && !job->waits_for_parents ? job->lock : recheck->lock;

	if (busy)
		recheck_job_later(db, recheck->job);
	else if (job && job->waits_for_parents && dependencies_resolve(db, job))
		jobs_move(db, &job, 1);
	if (lock)
		g_ptr_array_add(locks, (char *)lock);
}

/*
 * The jobs of the page that surely go on waiting for their parents.  Finding that out reads neither
 * a job's list of parents nor their states, so each parent's end costs the same however many it
 * has.
 */
static GHashTable *
find_still_blocked(struct db *db, const GArray *page)
{
	GHashTable *blocked = g_hash_table_new(g_int64_hash, g_int64_equal);
	g_autoptr(GArray) ids = g_array_new(false, false, sizeof(int64_t));

	for (guint i = 0; i < page->len; i++)
		if (g_array_index(page, struct recheck, i).job)
			g_array_append_val(ids, g_array_index(page, struct recheck, i).job);
	if (ids->len == 0)
		return blocked;

	/* Without the lock, two hosts that end its last two parents would each leave it to the
	 * other. */
	g_autoptr(GArray) locked = db_ids(db, "jobs_lock", ARGS(IDS(ids->data, ids->len)));
	GArray *found = db_keep(db,
	    db_ids(db, "dependents_still_blocked", ARGS(IDS(locked->data, locked->len))),
	    (GDestroyNotify)g_array_unref);

	for (guint i = 0; i < found->len; i++)
		g_hash_table_add(blocked, &g_array_index(found, int64_t, i));
	return blocked;
}

/* Cancels what failed parents have doomed, far down from the page's jobs, and adds it to settled.
 */
static void
cancel_doomed(struct db *db, const GArray *page, GHashTable *settled)
{
	g_autoptr(GArray) ids = g_array_new(false, false, sizeof(int64_t));

	for (guint i = 0; i < page->len; i++) {
		const int64_t *id = &g_array_index(page, struct recheck, i).job;

		if (*id && !g_hash_table_contains(settled, id))
			g_array_append_vals(ids, id, 1);
	}
	if (ids->len == 0)
		return;

	g_autoptr(GPtrArray) jobs = dependencies_cancel_doomed(db, ids);

	for (guint i = 0; i < jobs->len; i++)
		g_hash_table_add(settled, &((struct job *)jobs->pdata[i])->id);
	if (jobs->len > 0)
		jobs_move(db, (struct job **)jobs->pdata, jobs->len);
}

size_t
rechecks_run(struct db *db)
{
	/* A chain of dependants is followed a stretch in each call, and not by recursion. */
	static bool running;

	/* Only the writer may make a job ready for a claim, because it alone keeps the lanes'
	 * heads. */
	if (db->thread != THREAD_WRITER || running) {
		db->news |= NEWS_HOUSEKEEPING;
		return 0;
	}
	g_autoptr(GPtrArray) locks = g_ptr_array_new();
	const GArray *page = rechecks_pop(db);
	g_autoptr(GHashTable) settled = find_still_blocked(db, page);
	size_t added_before = rechecks_added();

	running = true;
	cancel_doomed(db, page, settled);
	for (guint i = 0; i < page->len; i++) {
		const struct recheck *recheck = &g_array_index(page, struct recheck, i);

		if (!g_hash_table_contains(settled, &recheck->job))
			run_recheck(db, recheck, locks);
	}
	locks_assign(db, locks);
	running = false;
	if (page->len == RECHECK_PAGE)
		db->news |= NEWS_HOUSEKEEPING;
	return page->len - MIN(rechecks_added() - added_before, page->len);
}
