#include "supervisord/store/postgres/admit.h"
#include "lib/base/text.h"
#include "supervisord/store/postgres/query.h"

static void
insert_unchecked(struct db *db, struct new_job **jobs, size_t n)
{
	g_autoptr(GArray) cells = cells_new();
	g_autofree int64_t *ids = g_new(int64_t, n);

	for (size_t i = 0; i < n; i++)
		cells_add(cells, ARGS(NEW_JOB_CELLS(db, jobs[i]), TEXT(jobs[i]->group)));
	db_many(db, "jobs_add", cells, n, ids);
	for (size_t i = 0; i < n; i++) {
		jobs[i]->id = ids[i];
		jobs[i]->result = ADMIT_OK;
	}
}

/* Takes a row of jobs_admit.  arg points to a cursor in the jobs, which are in the same order. */
static void
read_admit_result(const struct cell *column, void *arg)
{
	struct new_job ***next = arg;
	struct new_job *job = *(*next)++;

	job->result = column[0].n;
	job->id = column[1].n;
	if (!column[2].null)
		job->state = text_index(job_state_names, column[2].p);
	job->count = column[3].n;
}

static void
check_and_insert(struct db *db, struct new_job **jobs, size_t n)
{
	g_autoptr(GArray) cells = cells_new();

	for (size_t i = 0; i < n; i++) {
		const struct new_job *job = jobs[i];

		cells_add(cells,
		    ARGS(NEW_JOB_CELLS(db, job), TEXT(job->after), INT(job->max_waiting),
			INT(job->max_pending), INT(job->reject_if_locked), INT(job->dry_run)));
	}
	pg_many_rows(db, db_statement(db, "jobs_admit"), &g_array_index(cells, struct cell, 0),
	    cells->len / n, n, &(struct sink){ read_admit_result, &jobs });
}

void
pg_admit(struct db *db, struct new_job **jobs, size_t n)
{
	size_t unconditional = 0;

	while (unconditional < n && new_job_is_unconditional(jobs[unconditional]))
		unconditional++;
	if (unconditional == n)
		insert_unchecked(db, jobs, n);
	else
		check_and_insert(db, jobs, n);
}
