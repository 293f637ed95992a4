#include "supervisord/store/sqlite/admit.h"

#include <string.h>

#define INSERT_ROWS_MAX 256 /* more would save no time, and their cells take memory */

/* Takes the one row of jobs_under_limit. */
static void
read_limit_count(const struct cell *column, void *arg)
{
	struct new_job *job = arg;

	job->count = column[0].n;
	job->id = column[1].n;
}

static bool
limit_is_reached(struct db *db, struct new_job *job, int64_t limit, bool count_started)
{
	if (limit == 0)
		return false;
	job->count = job->id = 0;
	db_each(db, "jobs_under_limit",
	    ARGS(TEXT(job->name), TEXT(job->lane.queue), INT(MAX(job->run_at, db->now)),
		INT(count_started), INT(MAX(limit, LIMIT_COUNT_MAX))),
	    read_limit_count, job);
	return job->count >= limit;
}

static enum admit_result
check_conditions(struct db *db, struct new_job *job)
{
	const struct job *duplicate =
	    job->key ? job_query(db, "key_holder", ARGS(TEXT(job->key))) : NULL;

	if (duplicate) {
		job->id = duplicate->id;
		return ADMIT_DUPLICATE;
	}
	if (job->after && (job->id = db_int(db, "missing_parent", ARGS(TEXT(job->after)), 0)))
		return ADMIT_NO_PARENT;
	if (limit_is_reached(db, job, job->max_waiting, false))
		return ADMIT_MAX_WAITING;
	if (limit_is_reached(db, job, job->max_pending, true))
		return ADMIT_MAX_PENDING;
	if (job->reject_if_locked && (job->id = db_int(db, "lock_user", ARGS(TEXT(job->lock)), 0)))
		return ADMIT_LOCK_IN_USE;
	job->id = 0;
	return ADMIT_OK;
}

static void
insert_jobs(struct db *db, struct new_job **jobs, size_t n, int64_t *last_id)
{
	g_autoptr(GArray) cells = cells_new();

	for (size_t i = 0; i < n; i++) {
		struct new_job *job = jobs[i];

		job->result = ADMIT_OK;
		job->id = ++*last_id;
		cells_add(cells, ARGS(NEW_JOB_CELLS(db, job), INT(job->id), TEXT(job->group)));
	}
	db_many(db, "jobs_add", cells, n, NULL);
	for (size_t i = 0; i < n; i++)
		if (strstr(jobs[i]->spec_text, "\"tags\""))
			db_exec(db, "tags_add", ARGS(INT(jobs[i]->id)));
}

/* A job's conditions are checked only once every job before it is stored. */
void
sqlite_admit(struct db *db, struct new_job **jobs, size_t n)
{
	int64_t last_id = db_int(db, "last_id", NULL, 0);

	for (size_t first = 0, end; first < n; first = end) {
		struct new_job *job = jobs[first];

		end = first + 1;
		job->result = check_conditions(db, job);
		if (job->result != ADMIT_OK) {
			const struct job *other = job_read(db, job->id);

			job->state = other ? job_shown_state(other) : job->state;
		} else if (!job->dry_run) {
			while (end < MIN(n, first + INSERT_ROWS_MAX) &&
			    new_job_is_unconditional(jobs[end]))
				end++;
			insert_jobs(db, jobs + first, end - first, &last_id);
		}
	}
}
