#include "supervisord/jobs/move.h"
#include "supervisord/dispatch/listen.h"
#include "supervisord/jobs/admit.h"
#include "supervisord/jobs/heads.h"
#include "supervisord/jobs/local_host.h"
#include "supervisord/jobs/view.h"

static size_t put_off; /* calls of recheck_later() so far */

void
job_announce(
    struct db *db, const struct lane *lane, enum job_state state, int64_t priority, int64_t turn)
{
	if (state == JOB_WAITING) {
		heads_note(lane, priority, turn);
		db->news |= NEWS_WORK;
	} else if (state == JOB_DELAYED || state == JOB_RUNNING) {
		db->news |= NEWS_HOUSEKEEPING;
	}
}

void
job_end(struct db *db, struct job *job, enum job_state state, const char *error)
{
	job->state = state;
	job->error = error;
	job->finished_at = db->now;
	job->waits_for_parents = false;
	job->gate = NULL;
}

static void
report_death(struct db *db, struct job *job)
{
	g_autoptr(local_host_t) local = local_host_ref();
	const json_t *spec = job_spec(job);
	const char *task =
	    get_str(spec, "on_failure") ? get_str(spec, "on_failure") : local->on_failure;

	if (task && !get_bool(spec, "alert") &&
	    !g_str_has_prefix(job->lane.queue, SMOKE_QUEUE_PREFIX))
		submit_on_failure(db, task, view_job(db, job->id));
}

static void
on_final(struct db *db, struct job *job)
{
	if (job->state == JOB_DEAD)
		report_death(db, job);
	if (job->schedule && queue_listener.final)
		queue_listener.final(db, job);
}

static void
wake_dependents(struct db *db, const GArray *finals)
{
	const struct cell *parents = ARGS(IDS(finals->data, finals->len));

	if (finals->len == 0 || db_exec(db, "dependents_recheck", parents) == 0)
		return;
	db_exec(db, "dependents_forget", parents);
	rechecks_run(db);
}

void
jobs_moved(struct db *db, struct job **jobs, size_t n)
{
	g_autoptr(GArray) finals = g_array_new(false, false, sizeof(int64_t));
	g_autoptr(GHashTable) settled = g_hash_table_new(g_str_hash, g_str_equal);

	for (size_t i = 0; i < n && !db->fault; i++) {
		struct job *job = jobs[i];
		bool final = state_is_final(job->state);

		if (job->missed)
			continue;
		job_announce(db, &job->lane, job->state, job->priority, job->turn);
		if (job->lock && (final || job->state == JOB_BLOCKED) &&
		    g_hash_table_add(settled, (char *)job->lock))
			lock_settle(db, job->lock);
		if (!final)
			continue;
		db->news |= NEWS_ENDED;
		g_array_append_val(finals, job->id);
		on_final(db, job);
	}
	wake_dependents(db, finals);
}

void
jobs_move(struct db *db, struct job **jobs, size_t n)
{
	jobs_write(db, jobs, n);
	jobs_moved(db, jobs, n);
}

void
recheck_later(struct db *db, int64_t id, const char *lock)
{
	put_off++;
	db_exec(db, "recheck_add", ARGS(INT_IF(id, id), TEXT(lock)));
	db->news |= NEWS_HOUSEKEEPING;
}

static void
recheck(struct db *db, int64_t id, const char *lock, GHashTable *settled)
{
	bool busy = false;
	struct job *job = id ? job_read_for_update(db, id, &busy) : NULL;

	if (busy)
		recheck_later(db, id, NULL);
	else if (job && job->waits_for_parents)
		after_settle(db, job);
	else if (job && job->lock)
		lock = job->lock;
	if (lock && g_hash_table_add(settled, (char *)lock))
		lock_settle(db, lock);
}

size_t
rechecks_run(struct db *db)
{
	/* A chain of dependents goes a link at a time, not down the stack. */
	static bool under_way;

	/* Only the writer may make a job ready for a claim: the lanes' heads are its own. */
	if (db->thread != THREAD_WRITER || under_way) {
		db->news |= NEWS_HOUSEKEEPING;
		return 0;
	}

	g_autoptr(json_t) rows = db_rows(db, "rechecks_read_for_update", ARGS(INT(RECHECK_PAGE)));
	g_autoptr(GHashTable) settled = g_hash_table_new(g_str_hash, g_str_equal);
	size_t n = json_array_size(rows), before = put_off;
	int64_t ids[RECHECK_PAGE];

	for (size_t i = 0; i < n; i++)
		ids[i] = get_int(json_array_get(rows, i), "id", 0);
	if (n > 0)
		db_exec(db, "rechecks_done", ARGS(IDS(ids, n)));
	under_way = true;
	for (size_t i = 0; i < n; i++)
		recheck(db, get_int(json_array_get(rows, i), "job_id", 0),
		    get_str(json_array_get(rows, i), "lock_key"), settled);
	under_way = false;
	if (n == RECHECK_PAGE)
		db->news |= NEWS_HOUSEKEEPING;
	return n - MIN(put_off - before, n);
}
