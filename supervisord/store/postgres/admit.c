/* Admission on PostgreSQL: one statement for the whole set. */
#include "proto/text.h"
#include "supervisord/store/postgres/postgres.h"

static void
add_all(struct db *db, struct entry **entries, size_t n)
{
	g_autoptr(GArray) cells = cells_new();
	g_autofree int64_t *ids = g_new(int64_t, n);

	for (size_t i = 0; i < n; i++)
		cells_add(cells, ARGS(ENTRY_CELLS(db, entries[i])));
	db_many(db, "jobs_add", cells, n, ids);
	for (size_t i = 0; i < n; i++) {
		entries[i]->id = ids[i];
		entries[i]->verdict = VERDICT_ADMITTED;
	}
}

static void
note_verdict(const struct cell *column, void *arg)
{
	struct entry ***next = arg;
	struct entry *e = *(*next)++;

	e->verdict = column[0].n;
	e->id = column[1].n;
	if (!column[2].null)
		e->state = text_index(job_state_names, column[2].p);
	e->count = column[3].n;
}

static void
judge_each(struct db *db, struct entry **entries, size_t n)
{
	g_autoptr(GArray) cells = cells_new();

	for (size_t i = 0; i < n; i++) {
		const struct entry *e = entries[i];

		cells_add(cells,
		    ARGS(ENTRY_CELLS(db, e), TEXT(e->after), INT(e->max_waiting),
			INT(e->max_pending), INT(e->sole), INT(e->dry_run)));
	}
	pg_many_rows(db, db_statement(db, "jobs_admit"), &g_array_index(cells, struct cell, 0),
	    cells->len / n, n, &(struct sink){ note_verdict, &entries });
}

void
pg_admit(struct db *db, struct entry **entries, size_t n)
{
	size_t plain = 0;

	while (plain < n && entry_is_plain(entries[plain]))
		plain++;
	if (plain == n)
		add_all(db, entries, n);
	else
		judge_each(db, entries, n);
}
