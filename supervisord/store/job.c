#include <inttypes.h>
#include <string.h>

#include "proto/error.h"
#include "proto/text.h"
#include "supervisord/store/backend.h"
#include "supervisord/store/spec.h"
#include "supervisord/store/tally.h"

/* Copies a column's text to *room, and moves that on. */
static const char *
stow(const struct cell *column, char **room)
{
	char *text = *room;

	if (column->null)
		return NULL;
	memcpy(text, column->p, column->n + 1);
	*room += column->n + 1;
	return text;
}

static int
index_of(const char *const *names, const struct cell *column)
{
	return MAX(column->null ? 0 : text_index(names, column->p), 0);
}

struct job *
job_from_row(const struct cell *c)
{
	size_t size = sizeof(struct job);

	for (int i = 0; i < JOB_COLUMNS; i++)
		size += c[i].type == CELL_INT ? 0 : c[i].n + 1;

	struct job *job = memset(g_malloc(size), 0, sizeof *job);
	char *room = (char *)(job + 1);

	job->id = c++->n;
	job->name = stow(c++, &room);
	job->lane.queue = stow(c++, &room);
	job->lane.host = stow(c++, &room);
	job->lane.need = stow(c++, &room);
	job->priority = c++->n;
	job->lock = stow(c++, &room);
	job->key = stow(c++, &room);
	job->schedule = stow(c++, &room);
	job->created_at = c++->n;
	job->attempt = c++->n;
	job->ran_on = stow(c++, &room);
	job->state = job->stored_state = index_of(job_state_names, c++);
	job->wish = job->stored_wish = index_of(outcome_names, c++);
	job->awaits = c++->n;
	job->pinned = c++->n;
	job->turn = c++->n;
	job->run_at = c++->n;
	job->finished_at = c++->n;
	job->started_at = c++->n;
	job->failures = c++->n;
	job->stalls = c++->n;
	job->gate = stow(c++, &room);
	job->error = stow(c++, &room);
	job->spec_text = stow(c, &room);
	return job;
}

void
job_free(struct job *job)
{
	if (job)
		json_decref(job->spec);
	g_free(job);
}

json_t *
job_spec(struct job *job)
{
	if (job->spec)
		return job->spec;
	job->spec = spec_decode(job->spec_text);
	if (job->spec)
		set_str(job->spec, "name", job->name);
	else
		job->spec = json_object();
	return job->spec;
}

static void
add_job(const struct cell *column, void *jobs)
{
	g_ptr_array_add(jobs, job_from_row(column));
}

GPtrArray *
jobs_fetch(struct db *db, const char *name, const struct cell *args)
{
	GPtrArray *jobs = g_ptr_array_new_with_free_func((GDestroyNotify)job_free);

	db_each(db, name, args, add_job, jobs);
	return jobs;
}

GPtrArray *
jobs_query(struct db *db, const char *name, const struct cell *args)
{
	return db_keep(db, jobs_fetch(db, name, args), (GDestroyNotify)g_ptr_array_unref);
}

struct job *
job_query(struct db *db, const char *name, const struct cell *args)
{
	GPtrArray *jobs = jobs_query(db, name, args);

	return jobs->len > 0 ? jobs->pdata[0] : NULL;
}

struct job *
job_read(struct db *db, int64_t id)
{
	return job_query(db, "job_read", ARGS(INT(id)));
}

struct job *
job_take(struct db *db, int64_t id, bool *busy)
{
	struct job *job = job_query(db, "job_take", ARGS(INT(id)));

	*busy = !job && job_read(db, id);
	return job;
}

bool
no_such_job(int64_t id, GError **err)
{
	return fail(err, ERR_NOT_FOUND,
	    "there is no job %" PRId64 "; \"droverctl list\" shows the jobs that are kept", id);
}

static const char *
wish_name(enum outcome wish)
{
	return wish == NO_WISH ? NULL : outcome_names[wish];
}

static void
add_row(GArray *cells, const struct job *j)
{
	cells_add(cells,
	    ARGS(INT(j->id), INT(j->attempt), TEXT(job_state_names[j->stored_state]),
		TEXT(wish_name(j->stored_wish)), TEXT(job_state_names[j->state]),
		TEXT(wish_name(j->wish)), INT(j->awaits), INT(j->pinned), INT(j->turn),
		INT(j->run_at), INT_IF(state_is_final(j->state), j->finished_at),
		INT_IF(j->started_at, j->started_at), INT(j->failures), INT(j->stalls),
		TEXT(j->gate), TEXT(j->error)));
}

/* The commonest change by far, which has a cheaper statement. */
static bool
all_complete(struct job **jobs, size_t n)
{
	for (size_t i = 0; i < n; i++)
		if (jobs[i]->state != JOB_COMPLETED || jobs[i]->stored_wish != NO_WISH)
			return false;
	return true;
}

void
jobs_write(struct db *db, struct job **jobs, size_t n)
{
	g_autoptr(GArray) cells = cells_new();
	g_autofree int64_t *written = g_new(int64_t, n);
	bool completing = all_complete(jobs, n);

	for (size_t i = 0; i < n; i++) {
		if (completing)
			cells_add(cells,
			    ARGS(INT(jobs[i]->id), INT(jobs[i]->attempt),
				INT(jobs[i]->finished_at)));
		else
			add_row(cells, jobs[i]);
	}
	db_many(db, completing ? "jobs_complete" : "jobs_write", cells, n, written);
	for (size_t i = 0; i < n; i++) {
		struct job *j = jobs[i];

		j->missed = written[i] == 0;
		if (j->missed)
			continue;
		tally_add(db, &j->lane, j->stored_state, -1);
		tally_add(db, &j->lane, j->state, 1);
		j->stored_state = j->state;
		j->stored_wish = j->wish;
	}
}

bool
entry_is_plain(const struct entry *e)
{
	return !e->key && !e->after && !e->max_waiting && !e->max_pending && !e->sole &&
	    !e->dry_run;
}

void
db_admit(struct db *db, struct entry **entries, size_t n)
{
	for (size_t i = 0; i < n; i++) {
		entries[i]->verdict = VERDICT_BUSY;
		entries[i]->id = entries[i]->count = 0;
	}
	if (!db->fault)
		db->backend->admit(db, entries, n);
	for (size_t i = 0; i < n; i++)
		if (entries[i]->verdict == VERDICT_ADMITTED && !entries[i]->dry_run)
			tally_add(db, &entries[i]->lane, entries[i]->state, 1);
}
