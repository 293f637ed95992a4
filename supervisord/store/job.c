#include <inttypes.h>
#include <string.h>

#include "lib/base/error.h"
#include "lib/base/text.h"
#include "supervisord/base/advice.h"
#include "supervisord/store/job.h"
#include "supervisord/store/spec.h"
#include "supervisord/store/tally.h"

/* Copies a column's text to *free_space, and advances that past the copy. */
static const char *
copy_text(const struct cell *column, char **free_space)
{
	char *text = *free_space;

	if (column->null)
		return NULL;
	memcpy(text, column->p, column->n + 1);
	*free_space += column->n + 1;
	return text;
}

static int
enum_from_name(const char *const *names, const struct cell *column)
{
	return MAX(column->null ? 0 : text_index(names, column->p), 0);
}

struct job *
job_from_row(const struct cell *c)
{
	size_t size = sizeof(struct job);
	bool large = !c[COLUMN_SPEC].null && c[COLUMN_SPEC].n > LARGE_SPEC;

	for (int i = 0; i < JOB_COLUMNS - large; i++)
		size += c[i].type == CELL_INT ? 0 : c[i].n + 1;

	struct job *job = memset(g_malloc(size), 0, sizeof *job);
	char *free_space = (char *)(job + 1);

	job->id = c[COLUMN_ID].n;
	job->name = copy_text(&c[COLUMN_NAME], &free_space);
	job->lane.queue = copy_text(&c[COLUMN_QUEUE], &free_space);
	job->lane.host = copy_text(&c[COLUMN_HOST], &free_space);
	job->lane.need = copy_text(&c[COLUMN_NEED], &free_space);
	job->priority = c[COLUMN_PRIORITY].n;
	job->lock = copy_text(&c[COLUMN_LOCK], &free_space);
	job->key = copy_text(&c[COLUMN_KEY], &free_space);
	job->schedule = copy_text(&c[COLUMN_SCHEDULE], &free_space);
	job->created_at = c[COLUMN_CREATED_AT].n;
	job->attempt = c[COLUMN_ATTEMPT].n;
	job->ran_on = copy_text(&c[COLUMN_RAN_ON], &free_space);
	job->parent = c[COLUMN_PARENT].n;
	job->state = job->stored_state = enum_from_name(job_state_names, &c[COLUMN_STATE]);
	job->requested_outcome = job->stored_requested_outcome =
	    enum_from_name(outcome_names, &c[COLUMN_REQUESTED_OUTCOME]);
	job->waits_for_parents = c[COLUMN_WAITS_FOR_PARENTS].n;
	job->run_at_is_fixed = c[COLUMN_RUN_AT_IS_FIXED].n;
	job->turn = c[COLUMN_TURN].n;
	job->run_at = c[COLUMN_RUN_AT].n;
	job->finished_at = c[COLUMN_FINISHED_AT].n;
	job->started_at = c[COLUMN_STARTED_AT].n;
	job->failures = c[COLUMN_FAILURES].n;
	job->stalls = c[COLUMN_STALLS].n;
	job->gate = copy_text(&c[COLUMN_GATE], &free_space);
	job->error = copy_text(&c[COLUMN_ERROR], &free_space);
	job->large_spec_text = large ? g_strdup(c[COLUMN_SPEC].p) : NULL;
	job->spec_text = large ? job->large_spec_text : copy_text(&c[COLUMN_SPEC], &free_space);
	return job;
}

void
job_free(struct job *job)
{
	if (!job)
		return;
	json_decref(job->spec);
	g_free(job->large_spec_text);
	g_free(job);
}

void
job_hide_claim(struct job *job)
{
	if (!job || !job_is_ahead(job))
		return;
	job->state = JOB_WAITING;
	job->attempt = 0;
	job->ran_on = NULL;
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

void
job_drop_payload(struct job *job)
{
	const char *key;
	json_t *value;
	void *next;

	if (!job->large_spec_text)
		return;
	json_object_foreach_safe (job_spec(job), next, key, value)
		if (value_weigh(value).bytes > LARGE_SPEC && strcmp(key, "url") != 0)
			json_object_del(job->spec, key);
	job->spec_text = NULL;
	g_clear_pointer(&job->large_spec_text, g_free);
}

static void
set_spec_text(const struct cell *column, void *arg)
{
	struct job *job = arg;

	job->spec_text = job->large_spec_text = g_strdup(column->null ? "" : column->p);
}

/* Reads the spec by this statement, if it was too large to come with the job's row. */
static void
read_large_spec(struct db *db, struct job *job, const char *statement)
{
	if (job->spec_text && !*job->spec_text)
		db_each(db, statement, ARGS(INT(job->id)), set_spec_text, job);
}

void
job_read_payload(struct db *db, struct job *job)
{
	read_large_spec(db, job, "job_spec");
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
	for (guint i = 0; i < jobs->len; i++)
		read_large_spec(db, jobs->pdata[i], "job_options");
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

const GArray *
job_ids(struct db *db, struct job **jobs, size_t n)
{
	GArray *ids = db_array(db, sizeof(int64_t));

	for (size_t i = 0; i < n; i++)
		g_array_append_val(ids, jobs[i]->id);
	return ids;
}

GHashTable *
jobs_lock_by_id(struct db *db, const GArray *ids)
{
	GHashTable *by_id = g_hash_table_new(g_int64_hash, g_int64_equal);
	GPtrArray *jobs =
	    jobs_query(db, "jobs_read_for_update_no_spec", ARGS(IDS(ids->data, ids->len)));

	for (guint i = 0; i < jobs->len; i++)
		g_hash_table_insert(by_id, &((struct job *)jobs->pdata[i])->id, jobs->pdata[i]);
	return by_id;
}

struct job *
job_read_for_update(struct db *db, int64_t id, bool *busy)
{
	struct job *job = job_query(db, "job_read_for_update", ARGS(INT(id)));

	*busy = !job && job_read(db, id);
	return job;
}

bool
no_such_job(int64_t id, GError **err)
{
	return fail(err, ERR_NOT_FOUND,
	    "there is no job %" PRId64 "; to see the jobs that are kept: %s list", id,
	    advice_ctl());
}

struct job *
job_read_running(struct db *db, int64_t id, int64_t attempt, bool *busy, GError **err)
{
	struct job *job = job_read_for_update(db, id, busy);

	if (job && job->state == JOB_RUNNING && job->attempt == attempt)
		return job;
	if (job)
		fail(err, ERR_WRONG_STATE,
		    "attempt %" PRId64 " of job %" PRId64
		    " is not running (the job is %s); this is for use inside a job",
		    attempt, id, job_state_names[job->state]);
	else if (!*busy)
		no_such_job(id, err);
	return NULL;
}

void
job_set_need(struct db *db, struct job *job, const char *need)
{
	db_send(db, "job_set_need", ARGS(INT(job->id), TEXT(need)));
	tally_changes(db, &job->lane)[job->stored_state]--;
	job->lane.need = need;
	tally_changes(db, &job->lane)[job->stored_state]++;
}

static const char *
requested_outcome_name(enum outcome outcome)
{
	return outcome == NO_OUTCOME ? NULL : outcome_names[outcome];
}

static void
add_write_cells(GArray *cells, const struct job *j)
{
	cells_add(cells,
	    ARGS(INT(j->id), INT(j->attempt), TEXT(job_state_names[j->stored_state]),
		TEXT(requested_outcome_name(j->stored_requested_outcome)),
		TEXT(job_state_names[j->state]), TEXT(requested_outcome_name(j->requested_outcome)),
		INT(j->waits_for_parents), INT(j->run_at_is_fixed), INT(j->turn), INT(j->run_at),
		INT_IF(state_is_final(j->state), j->finished_at),
		INT_IF(j->started_at, j->started_at), INT(j->failures), INT(j->stalls),
		TEXT(j->gate), TEXT(j->error)));
}

/*
 * Whether all are plain completions.  That is by far the commonest change, and it has a cheaper
 * statement.
 */
static bool
all_complete(struct job **jobs, size_t n)
{
	for (size_t i = 0; i < n; i++)
		if (jobs[i]->state != JOB_COMPLETED ||
		    jobs[i]->stored_requested_outcome != NO_OUTCOME)
			return false;
	return true;
}

/*
 * Counts the leading jobs that have consecutive ids, and the same attempt and start.  One statement
 * can update them as a range of the index.
 */
static size_t
range_length(struct job **jobs, size_t n)
{
	size_t k = 1;

	while (k < n && jobs[k]->id == jobs[k - 1]->id + 1 &&
	    jobs[k]->attempt == jobs[0]->attempt && jobs[k]->started_at == jobs[0]->started_at)
		k++;
	return k;
}

/* Records that the job's row now matches the struct, and counts the change in the tally. */
static void
mark_stored(struct db *db, struct job *job)
{
	int64_t *changes = tally_changes(db, &job->lane);

	changes[job->stored_state]--;
	changes[job->state]++;
	job->stored_state = job->state;
	job->stored_requested_outcome = job->requested_outcome;
}

void
jobs_start(struct db *db, const GPtrArray *list, const char *node, const char *host, int64_t at)
{
	g_autoptr(GArray) cells = cells_new();
	struct job **jobs = (struct job **)list->pdata;
	size_t n = list->len, rows = 0;

	for (size_t i = 0, k; i < n; i += k, rows++) {
		k = range_length(jobs + i, n - i);
		cells_add(cells,
		    ARGS(INT(jobs[i]->id), INT(jobs[i + k - 1]->id), TEXT(node), TEXT(host),
			INT_IF(at, at)));
	}
	db_many(db, "jobs_start", cells, rows, NULL);
	for (size_t i = 0; i < n; i++) {
		jobs[i]->attempt++;
		jobs[i]->state = JOB_RUNNING;
		jobs[i]->started_at = at;
		mark_stored(db, jobs[i]);
	}
}

static void
write_completed(struct db *db, struct job **jobs, size_t n, int64_t *written)
{
	g_autoptr(GArray) cells = cells_new();
	g_autofree int64_t *changed = g_new(int64_t, n);
	size_t rows = 0;

	for (size_t i = 0, k; i < n; i += k, rows++) {
		k = range_length(jobs + i, n - i);
		cells_add(cells,
		    ARGS(INT(jobs[i]->id), INT(jobs[i + k - 1]->id), INT(jobs[i]->attempt),
			INT(db->now), INT_IF(jobs[i]->started_at, jobs[i]->started_at)));
	}
	db_many(db, "jobs_complete", cells, rows, changed);
	for (size_t i = 0, row = 0; i < n; row++) {
		size_t k = range_length(jobs + i, n - i);

		/* A partial count does not say which were missed, so rerun the ops one by one. */
		if (changed[row] != 0 && changed[row] != (int64_t)k)
			db_retry_later(db);
		while (k-- > 0)
			written[i++] = changed[row];
	}
}

static void
write_each(struct db *db, struct job **jobs, size_t n, int64_t *written)
{
	g_autoptr(GArray) cells = cells_new();

	for (size_t i = 0; i < n; i++)
		add_write_cells(cells, jobs[i]);
	db_many(db, "jobs_write", cells, n, written);
}

void
jobs_write(struct db *db, struct job **jobs, size_t n)
{
	g_autofree int64_t *written = g_new0(int64_t, n);

	(all_complete(jobs, n) ? write_completed : write_each)(db, jobs, n, written);
	for (size_t i = 0; i < n; i++) {
		jobs[i]->missed = written[i] == 0;
		if (!jobs[i]->missed)
			mark_stored(db, jobs[i]);
	}
}
