/* Admission on PostgreSQL: one statement for the whole set. */
#include "lib/base/text.h"
#include "supervisord/store/postgres/postgres.h"

static void
add_all(struct db *db, struct new_job **entries, size_t n)
{
	g_autoptr(GArray) cells = cells_new();
	g_autofree int64_t *ids = g_new(int64_t, n);

	for (size_t i = 0; i < n; i++)
		cells_add(cells, ARGS(NEW_JOB_CELLS(db, entries[i])));
	db_many(db, "jobs_add", cells, n, ids);
	for (size_t i = 0; i < n; i++) {
		entries[i]->id = ids[i];
		entries[i]->result = ADMIT_OK;
	}
}

static void
note_verdict(const struct cell *column, void *arg)
{
	struct new_job ***next = arg;
	struct new_job *e = *(*next)++;

	e->result = column[0].n;
	e->id = column[1].n;
	if (!column[2].null)
		e->state = text_index(job_state_names, column[2].p);
	e->count = column[3].n;
}

static void
judge_each(struct db *db, struct new_job **entries, size_t n)
{
	g_autoptr(GArray) cells = cells_new();

	for (size_t i = 0; i < n; i++) {
		const struct new_job *e = entries[i];

		cells_add(cells,
		    ARGS(NEW_JOB_CELLS(db, e), TEXT(e->after), INT(e->max_waiting),
			INT(e->max_pending), INT(e->reject_if_locked), INT(e->dry_run)));
	}
	pg_many_rows(db, db_statement(db, "jobs_admit"), &g_array_index(cells, struct cell, 0),
	    cells->len / n, n, &(struct sink){ note_verdict, &entries });
}

void
pg_admit(struct db *db, struct new_job **entries, size_t n)
{
	size_t plain = 0;

	while (plain < n && new_job_is_unconditional(entries[plain]))
		plain++;
	if (plain == n)
		add_all(db, entries, n);
	else
		judge_each(db, entries, n);
}
