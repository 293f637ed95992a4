#include "supervisord/jobs/move.h"

#include "supervisord/jobs/announce.h"
#include "supervisord/jobs/dependencies.h"
#include "supervisord/jobs/lock.h"
#include "supervisord/jobs/on_failure.h"
#include "supervisord/jobs/recheck.h"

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

static void
wake_dependents(struct db *db, const GArray *finished)
{
	const struct cell *parents = ARGS(IDS(finished->data, finished->len));

	if (finished->len == 0 || db_exec(db, "dependents_recheck", parents) == 0)
		return;
	db_exec(db, "dependents_forget", parents);
	rechecks_run(db);
}

void
jobs_moved(struct db *db, struct job **jobs, size_t n)
{
	ASSERT_STORE_THREAD();
	g_autoptr(GArray) finished = g_array_new(false, false, sizeof(int64_t));
	g_autoptr(GHashTable) seen_locks = g_hash_table_new(g_str_hash, g_str_equal);

	for (size_t i = 0; i < n && !db->fault; i++) {
		struct job *job = jobs[i];
		bool final = state_is_final(job->state);

		if (job->missed)
			continue;
		job_announce(db, &job->lane, job->state, job->priority, job->turn);
		if (job->lock && (final || job->state == JOB_BLOCKED) &&
		    g_hash_table_add(seen_locks, (char *)job->lock))
			lock_assign(db, job->lock);
		if (!final)
			continue;
		db->news |= NEWS_ENDED;
		g_array_append_val(finished, job->id);
		on_final(db, job);
	}
	wake_dependents(db, finished);
}

void
jobs_move(struct db *db, struct job **jobs, size_t n)
{
	jobs_write(db, jobs, n);
	jobs_moved(db, jobs, n);
}

static void
run_recheck(struct db *db, const struct recheck *recheck, GHashTable *seen_locks)
{
	bool busy = false;
	struct job *job = recheck->job ? job_read_for_update(db, recheck->job, &busy) : NULL;
	const char *lock = job && !job->waits_for_parents ? job->lock : recheck->lock;

	if (busy)
		recheck_job_later(db, recheck->job);
	else if (job && job->waits_for_parents && dependencies_resolve(db, job))
		jobs_move(db, &job, 1);
	if (lock && g_hash_table_add(seen_locks, (char *)lock))
		lock_assign(db, lock);
}

size_t
rechecks_run(struct db *db)
{
	/* A chain of dependants is followed one link in each call, and not by recursion. */
	static bool running;

	/* Only the writer may make a job ready for a claim, because it alone keeps the lanes'
	 * heads. */
	if (db->thread != THREAD_WRITER || running) {
		db->news |= NEWS_HOUSEKEEPING;
		return 0;
	}
	g_autoptr(GHashTable) seen_locks = g_hash_table_new(g_str_hash, g_str_equal);
	const GArray *page = rechecks_pop(db);
	size_t added_before = rechecks_added();

	running = true;
	for (guint i = 0; i < page->len; i++)
		run_recheck(db, &g_array_index(page, struct recheck, i), seen_locks);
	running = false;
	if (page->len == RECHECK_PAGE)
		db->news |= NEWS_HOUSEKEEPING;
	return page->len - MIN(rechecks_added() - added_before, page->len);
}
