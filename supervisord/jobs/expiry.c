#include "supervisord/jobs/expiry.h"

#include <string.h>

#include "lib/base/clock.h"
#include "supervisord/jobs/move.h"
#include "supervisord/jobs/need.h"
#include "supervisord/jobs/transition.h"
#include "supervisord/store/followup.h"

/* It spares most claims a statement.  A large spec has not been read yet, and is empty. */
static bool
may_expire(const struct job *job)
{
	return job->attempt == 0 && need_of_lane(&job->lane).new_supervisor &&
	    (!*job->spec_text || strstr(job->spec_text, "\"expires_ms\""));
}

static GArray *
ids_that_may_expire(const GPtrArray *jobs)
{
	GArray *ids = g_array_new(false, false, sizeof(int64_t));

	for (guint i = 0; i < jobs->len; i++)
		if (may_expire(jobs->pdata[i]))
			g_array_append_val(ids, ((struct job *)jobs->pdata[i])->id);
	return ids;
}

static void
add_deadline(const struct cell *column, void *deadlines)
{
	int64_t *pair = g_memdup2((int64_t[]){ column[0].n, column[1].n }, 2 * sizeof(int64_t));

	g_hash_table_replace(deadlines, pair, pair + 1);
}

/* A followup that found the job's row locked has been put off a little, so that is not enough. */
static bool
is_overdue(struct db *db, struct job *job, int64_t due_at)
{
	if (due_at <= db->now || due_at > db->now + SECOND)
		return due_at <= db->now;
	job_read_payload(db, job);
	return job->created_at + get_int(job_spec(job), "expires_ms", 0) <= db->now;
}

GHashTable *
expiry_find_overdue(struct db *db, const GPtrArray *jobs)
{
	GHashTable *overdue = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) deadlines =
	    g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
	g_autoptr(GArray) ids = ids_that_may_expire(jobs);

	if (ids->len > 0)
		db_each(db, "deadlines", ARGS(IDS(ids->data, ids->len)), add_deadline, deadlines);
	for (guint i = 0; i < jobs->len && ids->len > 0; i++) {
		struct job *job = jobs->pdata[i];
		const int64_t *due_at = g_hash_table_lookup(deadlines, &job->id);

		if (due_at && is_overdue(db, job, *due_at))
			g_hash_table_add(overdue, job);
	}
	return db_keep(db, overdue, (GDestroyNotify)g_hash_table_unref);
}

void
expiry_forget(struct db *db, const GPtrArray *jobs)
{
	g_autoptr(GArray) ids = ids_that_may_expire(jobs);

	if (ids->len > 0)
		db_send(db, "deadlines_forget", ARGS(IDS(ids->data, ids->len)));
}

void
expiry_cancel(struct db *db, GPtrArray *jobs)
{
	for (guint i = jobs->len; i-- > 0;)
		if (state_is_final(((struct job *)jobs->pdata[i])->state))
			g_ptr_array_remove_index(jobs, i);
	for (guint i = 0; i < jobs->len; i++) {
		struct job *job = jobs->pdata[i];

		job_cancel(job,
		    db_printf(db, "cancelled because it expired: it had not started within %s",
			duration_text(get_int(job_spec(job), "expires_ms", 0)).s),
		    db->now);
		audit_add(db->audit, AUDIT_JOBS, "cancelled", NULL,
		    A_FIELDS(A_INT("job_id", job->id), A_STR("name", job->name),
			A_STR("reason", job->error)));
	}

	const GArray *ids = job_ids(db, (struct job **)jobs->pdata, jobs->len);

	db_send(db, "dependencies_forget", ARGS(IDS(ids->data, ids->len)));
	jobs_move(db, (struct job **)jobs->pdata, jobs->len);
}

int64_t
expiry_of(struct db *db, const struct job *job)
{
	g_autoptr(json_t) row = job->attempt == 0 && !state_is_final(job->state) ?
	    db_row(db, "deadlines", ARGS(IDS(&job->id, 1))) :
	    NULL;

	return get_int(row, "due_at", 0);
}
