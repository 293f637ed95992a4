#include "supervisord/jobs/debounce.h"

#include <string.h>

#include "supervisord/jobs/announce.h"
#include "supervisord/jobs/lock.h"
#include "supervisord/jobs/token_bounds.h"
#include "supervisord/store/spec.h"

/* What the store has under a key. */
struct holder {
	bool is_busy;
	bool is_claimed; /* by an admission that is about to be stored */
	int64_t id, number;
	struct job *job;     /* if it has not started */
	GPtrArray *arrivals; /* the admissions that go into it */
};

static void
holder_free(void *p)
{
	g_ptr_array_unref(((struct holder *)p)->arrivals);
	g_free(p);
}

static void
mark_busy(const struct cell *column, void *holders)
{
	((struct holder *)g_hash_table_lookup(holders, column->p))->is_busy = true;
}

/* The columns are the key, its job and its number. */
static void
set_holder(const struct cell *column, void *holders)
{
	struct holder *h = g_hash_table_lookup(holders, column[0].p);

	h->id = h->is_busy ? 0 : column[1].n;
	h->number = column[2].n;
}

static void
lock_jobs(struct db *db, GHashTable *holders)
{
	g_autoptr(GHashTable) by_id = g_hash_table_new(g_int64_hash, g_int64_equal);
	g_autoptr(GArray) ids = g_array_new(false, false, sizeof(int64_t));
	g_autoptr(GList) all = g_hash_table_get_values(holders);

	for (const GList *l = all; l; l = l->next) {
		struct holder *h = l->data;

		if (!h->id)
			continue;
		h->is_busy = true;
		g_hash_table_insert(by_id, &h->id, h);
		g_array_append_val(ids, h->id);
	}
	if (ids->len == 0)
		return;

	const GPtrArray *jobs =
	    jobs_query(db, "jobs_read_for_update", ARGS(IDS(ids->data, ids->len)));

	for (guint i = 0; i < jobs->len; i++) {
		struct job *job = jobs->pdata[i];
		struct holder *h = g_hash_table_lookup(by_id, &job->id);

		h->is_busy = false;
		h->job = job->attempt == 0 && !state_is_final(job->state) ? job : NULL;
	}
}

/* Returns struct holder by key, for the keys of the list. */
static GHashTable *
lock_keys(struct db *db, const GPtrArray *list)
{
	GHashTable *holders = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, holder_free);
	g_autoptr(GString) keys = g_string_new(NULL);

	for (guint i = 0; i < list->len; i++) {
		char *key = ((struct admission *)list->pdata[i])->debounce_key;

		if (!key || g_hash_table_contains(holders, key))
			continue;
		g_hash_table_insert(holders, key,
		    g_memdup2(
			&(struct holder){ .arrivals = g_ptr_array_new() }, sizeof(struct holder)));
		g_string_append_c(keys, keys->len ? ',' : '[');
		value_dump_string(keys, key, strlen(key));
	}
	if (keys->len == 0)
		return holders;
	g_string_append_c(keys, ']');
	if (db->shared)
		db_each(db, "debounce_keys_busy", ARGS(TEXT(keys->str)), mark_busy, holders);
	db_each(db, "debounce_holders", ARGS(TEXT(keys->str)), set_holder, holders);
	lock_jobs(db, holders);
	return holders;
}

static json_t *
read_whole_spec(struct db *db, const struct job *job)
{
	g_autoptr(json_t) row =
	    job->large_spec_text ? db_row(db, "job_spec", ARGS(INT(job->id))) : NULL;
	json_t *spec = spec_decode(row ? get_str(row, "spec") : job->spec_text);

	return spec ? spec : json_object();
}

/* Returns false, having refused the admission, if the job would grow too large. */
static bool
take_params(json_t *spec, struct admission *a)
{
	json_t *params = json_object_get(a->spec, "params");
	g_autoptr(json_t) trial = json_copy(spec);
	g_autoptr(GError) err = NULL;

	json_object_set(trial, "params", params ? params : json_null());
	if (!job_check_size(trial, &err)) {
		admission_refuse(a, err);
		return false;
	}
	if (params)
		json_object_set(spec, "params", params);
	else
		json_object_del(spec, "params");
	return true;
}

/* Returns false, having refused the admission, if its token does not reach the job. */
static bool
may_merge(struct admission *a, const struct job *job)
{
	g_autoptr(GError) err = NULL;

	if (a->who && a->who->token && !token_check_debounce(a->who->token, job, &err))
		admission_refuse(a, err);
	return !err;
}

/* Returns whether the job has changed. */
static bool
merge_arrivals(struct db *db, struct holder *h)
{
	struct job *job = h->job;
	g_autoptr(json_t) spec = read_whole_spec(db, job);
	const struct admission *last = NULL;

	for (guint i = 0; i < h->arrivals->len; i++) {
		struct admission *a = h->arrivals->pdata[i];

		if (!may_merge(a, job))
			continue;
		a->row.result = ADMIT_DEBOUNCED;
		a->row.id = job->id;
		a->row.state = job->waits_for_parents ? JOB_BLOCKED : JOB_DELAYED;
		/* One that had to be tried again must not undo a later one. */
		if (a->row.dry_run || admission_came_before(a, h->number) || !take_params(spec, a))
			continue;
		h->number = a->number;
		last = a;
	}
	if (!last)
		return false;

	g_autofree char *text = spec_encode(spec);

	db_send(db, "job_set_spec", ARGS(INT(job->id), TEXT(text)));
	db_send(
	    db, "debounce_write", ARGS(TEXT(last->debounce_key), INT(job->id), INT(last->number)));
	job->run_at = db->now + get_int(last->spec, "debounce_ms", 0);
	job->run_at_is_fixed = false;
	job->state = last->row.state;
	return true;
}

static void
postpone_jobs(struct db *db, GHashTable *holders)
{
	g_autoptr(GList) all = g_hash_table_get_values(holders);
	g_autoptr(GPtrArray) jobs = g_ptr_array_new();
	g_autoptr(GPtrArray) locks = g_ptr_array_new();

	for (const GList *l = all; l; l = l->next) {
		struct holder *h = l->data;

		if (h->arrivals->len == 0 || !merge_arrivals(db, h))
			continue;
		g_ptr_array_add(jobs, h->job);
		/* Its lock was promised to it, and goes to the next in line. */
		if (h->job->lock && h->job->stored_state == JOB_WAITING)
			g_ptr_array_add(locks, (char *)h->job->lock);
	}
	if (jobs->len > 0)
		jobs_write(db, (struct job **)jobs->pdata, jobs->len);
	for (guint i = 0; i < jobs->len; i++) {
		const struct job *job = jobs->pdata[i];

		job_announce(db, &job->lane, job->state, job->priority, job->turn);
	}
	locks_assign(db, locks);
}

/* An idempotency key is checked first. */
static bool
is_duplicate(struct db *db, const struct admission *a)
{
	return a->row.key && job_query(db, "key_holder", ARGS(TEXT(a->row.key)));
}

void
debounce_apply(struct db *db, const GPtrArray *list, GPtrArray *to_store, GPtrArray *later)
{
	g_autoptr(GHashTable) holders = lock_keys(db, list);

	for (guint i = 0; i < list->len; i++) {
		struct admission *a = list->pdata[i];
		struct holder *h =
		    a->debounce_key ? g_hash_table_lookup(holders, a->debounce_key) : NULL;

		if (h && h->is_busy)
			a->row.result = ADMIT_BUSY;
		else if (h && h->job)
			g_ptr_array_add(is_duplicate(db, a) ? to_store : h->arrivals, a);
		else
			g_ptr_array_add(h && h->is_claimed ? later : to_store, a);
		if (h)
			h->is_claimed = true;
	}
	postpone_jobs(db, holders);
}

void
debounce_record(struct db *db, const GPtrArray *stored)
{
	for (guint i = 0; i < stored->len; i++) {
		const struct admission *a = stored->pdata[i];

		if (a->debounce_key && a->row.result == ADMIT_OK && !a->row.dry_run)
			db_send(db, "debounce_write",
			    ARGS(TEXT(a->debounce_key), INT(a->row.id), INT(a->number)));
	}
}
