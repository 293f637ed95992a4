#include "supervisord/jobs/follow_up.h"

#include <inttypes.h>

#include "supervisord/jobs/children.h"
#include "supervisord/jobs/expiry.h"
#include "supervisord/jobs/move.h"
#include "supervisord/jobs/revive.h"
#include "supervisord/jobs/transition.h"
#include "supervisord/jobs/wake.h"
#include "supervisord/store/followup.h"

#define PAGE 200
#define PAGES_MAX 4
#define BUSY_RETRY 100 /* for a job whose row someone else has locked */

static void
count_children(struct db *db, GPtrArray *jobs)
{
	children_count(db, job_ids(db, (struct job **)jobs->pdata, jobs->len));
}

/* SQL makes no job dead, so one that is has been seen to already. */
static void
on_moved_by_sql(struct db *db, GPtrArray *jobs)
{
	count_children(db, jobs);
	for (guint i = jobs->len; i-- > 0;)
		if (((struct job *)jobs->pdata[i])->state == JOB_DEAD)
			g_ptr_array_remove_index(jobs, i);
	jobs_moved(db, (struct job **)jobs->pdata, jobs->len);
}

static void
wake_jobs(struct db *db, GPtrArray *jobs)
{
	for (guint i = jobs->len; i-- > 0;)
		if (!job_wake(db, jobs->pdata[i]))
			g_ptr_array_remove_index(jobs, i);
	jobs_move(db, (struct job **)jobs->pdata, jobs->len);
}

static void
time_out_jobs(struct db *db, GPtrArray *jobs)
{
	for (guint i = 0; i < jobs->len; i++)
		job_time_out(db, jobs->pdata[i]);
	wake_jobs(db, jobs);
}

static void
cancel_children(struct db *db, GPtrArray *jobs)
{
	for (guint i = jobs->len; i-- > 0;) {
		const struct job *job = jobs->pdata[i];

		if (state_is_final(job->state) || job->requested_outcome == OUTCOME_CANCELLED)
			g_ptr_array_remove_index(jobs, i);
	}
	for (guint i = 0; i < jobs->len; i++) {
		struct job *job = jobs->pdata[i];

		job_cancel(job,
		    db_printf(db, "cancelled because its parent, job %" PRId64 ", was cancelled",
			job->parent),
		    db->now);
		audit_add(db->audit, AUDIT_JOBS, "cancelled", NULL,
		    A_FIELDS(A_INT("job_id", job->id), A_STR("name", job->name),
			A_STR("reason", job->error), A_BOOL("pending", job->state == JOB_RUNNING)));
	}

	const GArray *ids = job_ids(db, (struct job **)jobs->pdata, jobs->len);

	db_send(db, "causes_add_parents", ARGS(IDS(ids->data, ids->len)));
	db_send(db, "dependencies_forget", ARGS(IDS(ids->data, ids->len)));
	jobs_move(db, (struct job **)jobs->pdata, jobs->len);
}

static void
put_off(struct db *db, struct followup followup)
{
	followup_add(db, followup, db->now + BUSY_RETRY);
}

/* One at a time, since each one's checks must see those before it. */
static void
revive_jobs(struct db *db, GPtrArray *jobs)
{
	for (guint i = 0; i < jobs->len; i++) {
		struct job *job = jobs->pdata[i];

		if (job->state != JOB_CANCELLED || !job_may_be_revived(db, job, NULL))
			continue;
		/* Another host is at it.  To come back first would be to be cancelled again. */
		if (db->shared && db_int(db, "cause_yet_to_revive", ARGS(INT(job->id)), 0)) {
			put_off(db, (struct followup){ job->id, job->attempt, FOLLOWUP_REVIVE });
			g_ptr_array_remove_index(jobs, i--);
			continue;
		}
		audit_add(db->audit, AUDIT_JOBS, "retried", NULL,
		    A_FIELDS(A_INT("job_id", job->id), A_STR("name", job->name),
			A_BOOL("fresh", false)));
		jobs_revive(db, &job, 1);
	}
	/* Their parents have been told to expect them, and some may not have come back. */
	count_children(db, jobs);
}

static const struct action {
	void (*run)(struct db *db, GPtrArray *jobs); /* it may remove jobs from the array */
	const char *statement;			     /* it locks and reads them */
	bool same_attempt;			     /* it lapses when the job starts again */
} actions[FOLLOWUP_ACTIONS] = {
	[FOLLOWUP_MOVED] = { on_moved_by_sql, "jobs_read_for_update_no_spec" },
	[FOLLOWUP_COUNT] = { count_children, "jobs_read_for_update_no_spec" },
	[FOLLOWUP_WAKE] = { wake_jobs, "jobs_read_for_update_no_spec" },
	[FOLLOWUP_TIME_OUT] = { time_out_jobs, "jobs_read_for_update_no_spec", true },
	[FOLLOWUP_CANCEL] = { cancel_children, "jobs_read_for_update_no_spec" },
	[FOLLOWUP_REVIVE] = { revive_jobs, "jobs_read_for_update" },
	[FOLLOWUP_EXPIRE] = { expiry_cancel, "jobs_read_for_update", true },
};

/* Those of the page's followups whose jobs could not be locked, but do exist, are left again. */
static void
put_off_busy(struct db *db, GHashTable *followups, const GArray *ids)
{
	g_autoptr(GArray) present = db_ids(db, "jobs_present", ARGS(IDS(ids->data, ids->len)));

	for (guint i = 0; i < present->len; i++) {
		const struct followup *f =
		    g_hash_table_lookup(followups, &g_array_index(present, int64_t, i));

		if (f)
			put_off(db, *f);
	}
}

static void
run_action(struct db *db, const GArray *page, enum followup_action number)
{
	const struct action *action = &actions[number];
	g_autoptr(GHashTable) followups = g_hash_table_new(g_int64_hash, g_int64_equal);
	g_autoptr(GArray) ids = g_array_new(false, false, sizeof(int64_t));
	g_autoptr(GPtrArray) chosen = g_ptr_array_new();

	for (guint i = 0; i < page->len; i++) {
		struct followup *f = &g_array_index(page, struct followup, i);
		const struct followup *other = g_hash_table_lookup(followups, &f->job);

		if (f->action == number && (!other || other->attempt < f->attempt) &&
		    g_hash_table_insert(followups, &f->job, f))
			g_array_append_val(ids, f->job);
	}
	if (ids->len == 0)
		return;

	GPtrArray *jobs = jobs_query(db, action->statement, ARGS(IDS(ids->data, ids->len)));

	for (guint i = 0; i < jobs->len; i++) {
		struct job *job = jobs->pdata[i];
		const struct followup *f = g_hash_table_lookup(followups, &job->id);

		if (!action->same_attempt || f->attempt == job->attempt)
			g_ptr_array_add(chosen, job);
		g_hash_table_remove(followups, &job->id);
	}
	if (jobs->len < ids->len)
		put_off_busy(db, followups, ids);
	action->run(db, chosen);
}

size_t
followups_run(struct db *db)
{
	ASSERT_WRITER_THREAD();
	size_t done = 0;

	db->has_followups = true;
	for (int pages = 0; pages < PAGES_MAX && db->has_followups; pages++) {
		const GArray *page = followups_pop(db, db_row_limit(db, PAGE));

		for (enum followup_action action = 0; action < FOLLOWUP_ACTIONS; action++)
			run_action(db, page, action);
		done += page->len;
	}
	db->was_limited |= db->has_followups;
	db->has_followups = false;
	return done;
}

void
followups_run_own(struct db *db)
{
	/* Only the writer may make a job ready for a claim. */
	if (db->has_followups && db->thread == THREAD_WRITER)
		followups_run(db);
}
