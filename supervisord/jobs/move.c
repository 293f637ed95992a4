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

void
jobs_check_parents(struct db *db, const GPtrArray *jobs)
{
	g_autoptr(GPtrArray) changed = dependencies_resolve(db, jobs);

	if (changed->len > 0)
		jobs_move(db, (struct job **)changed->pdata, changed->len);
}

/* Those of the jobs that exist, and whose rows were not among the locked ones. */
static void
recheck_busy_later(struct db *db, const GArray *ids, const GPtrArray *locked)
{
	g_autoptr(GArray) present = db_ids(db, "jobs_present", ARGS(IDS(ids->data, ids->len)));
	g_autoptr(GHashTable) ours = g_hash_table_new(g_int64_hash, g_int64_equal);

	for (guint i = 0; i < locked->len; i++)
		g_hash_table_add(ours, &((struct job *)locked->pdata[i])->id);
	for (guint i = 0; i < present->len; i++)
		if (!g_hash_table_contains(ours, &g_array_index(present, int64_t, i)))
			recheck_job_later(db, g_array_index(present, int64_t, i));
}

/* Adds the locks of the jobs that wait for no parents to the list. */
static void
recheck_jobs(struct db *db, const GArray *ids, GPtrArray *locks)
{
	const GPtrArray *jobs =
	    jobs_query(db, "jobs_read_for_update", ARGS(IDS(ids->data, ids->len)));
	g_autoptr(GPtrArray) dependents = g_ptr_array_new();

	if (jobs->len < ids->len)
		recheck_busy_later(db, ids, jobs);
	for (guint i = 0; i < jobs->len; i++) {
		struct job *job = jobs->pdata[i];

		if (job->waits_for_parents)
			g_ptr_array_add(dependents, job);
		else if (job->lock)
			g_ptr_array_add(locks, (char *)job->lock);
	}
	jobs_check_parents(db, dependents);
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

	/*
	 * Without the lock, two hosts that end its last two parents would each leave it to the
	 * other.
	 */
	g_autoptr(GArray) locked = db_ids(db, "jobs_lock", ARGS(IDS(ids->data, ids->len)));
	GArray *found = db_keep(db,
	    db_ids(db, "dependents_still_blocked", ARGS(IDS(locked->data, locked->len))),
	    (GDestroyNotify)g_array_unref);

	for (guint i = 0; i < found->len; i++)
		g_hash_table_add(blocked, &g_array_index(found, int64_t, i));
	return blocked;
}

/* Cancels the page's jobs whose parents failed, and those after them, and adds them to handled. */
static void
cancel_after_failed(struct db *db, const GArray *page, GHashTable *handled)
{
	g_autoptr(GArray) ids = g_array_new(false, false, sizeof(int64_t));

	for (guint i = 0; i < page->len; i++) {
		const int64_t *id = &g_array_index(page, struct recheck, i).job;

		if (*id && !g_hash_table_contains(handled, id))
			g_array_append_vals(ids, id, 1);
	}
	if (ids->len == 0)
		return;

	g_autoptr(GPtrArray) jobs = dependencies_cancel_after_failed(db, ids);

	for (guint i = 0; i < jobs->len; i++)
		g_hash_table_add(handled, &((struct job *)jobs->pdata[i])->id);
	if (jobs->len > 0)
		jobs_move(db, (struct job **)jobs->pdata, jobs->len);
}

static void
recheck_the_rest(struct db *db, const GArray *page, GHashTable *handled)
{
	g_autoptr(GArray) ids = g_array_new(false, false, sizeof(int64_t));
	g_autoptr(GPtrArray) locks = g_ptr_array_new();

	for (guint i = 0; i < page->len; i++) {
		struct recheck *recheck = &g_array_index(page, struct recheck, i);

		if (recheck->lock)
			g_ptr_array_add(locks, (char *)recheck->lock);
		if (recheck->job && g_hash_table_add(handled, &recheck->job))
			g_array_append_val(ids, recheck->job);
	}
	if (ids->len > 0)
		recheck_jobs(db, ids, locks);
	locks_assign(db, locks);
}

size_t
rechecks_run(struct db *db)
{
	/* A chain of dependents is followed a stretch in each call, and not by recursion. */
	static bool running;

	/*
	 * Only the writer may make a job ready for a claim, because it alone keeps the lanes'
	 * heads.
	 */
	if (db->thread != THREAD_WRITER || running) {
		db->news |= NEWS_HOUSEKEEPING;
		return 0;
	}
	const GArray *page = rechecks_pop(db);
	g_autoptr(GHashTable) handled = find_still_blocked(db, page);
	size_t added_before = rechecks_added();

	running = true;
	cancel_after_failed(db, page, handled);
	recheck_the_rest(db, page, handled);
	running = false;
	if (page->len == RECHECK_PAGE)
		db->news |= NEWS_HOUSEKEEPING;
	return page->len - MIN(rechecks_added() - added_before, page->len);
}
