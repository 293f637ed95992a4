#include "supervisord/jobs/submit.h"

#include <inttypes.h>

#include "lib/base/error.h"
#include "lib/base/text.h"
#include "supervisord/base/token.h"
#include "supervisord/jobs/admit.h"
#include "supervisord/jobs/child_submit.h"
#include "supervisord/jobs/coverage.h"
#include "supervisord/jobs/lock.h"
#include "supervisord/jobs/move.h"
#include "supervisord/jobs/params_body.h"
#include "supervisord/jobs/window.h"

static bool
is_new_and_blocked(const struct new_job *row)
{
	return row->result == ADMIT_OK && !row->dry_run && row->state == JOB_BLOCKED;
}

static void
resolve_new_dependencies(struct db *db, struct admission **list, size_t n)
{
	g_autoptr(GArray) ids = g_array_new(false, false, sizeof(int64_t));

	for (size_t i = 0; i < n; i++)
		if (is_new_and_blocked(&list[i]->row) && list[i]->row.after)
			g_array_append_val(ids, list[i]->row.id);
	if (ids->len > 0)
		jobs_check_parents(
		    db, jobs_query(db, "jobs_read_for_update", ARGS(IDS(ids->data, ids->len))));
}

static void
set_state(const struct cell *column, void *rows)
{
	struct new_job *row = g_hash_table_lookup(rows, &column[0].n);

	row->state = text_index(job_state_names, column[1].p);
}

/* A job that was stored as blocked may have got its lock since, or found its parents finished. */
static void
reread_blocked_states(struct db *db, struct admission **list, size_t n)
{
	g_autoptr(GArray) ids = g_array_new(false, false, sizeof(int64_t));
	g_autoptr(GHashTable) rows = g_hash_table_new(g_int64_hash, g_int64_equal);

	for (size_t i = 0; i < n; i++) {
		if (!is_new_and_blocked(&list[i]->row))
			continue;
		g_array_append_val(ids, list[i]->row.id);
		g_hash_table_insert(rows, &list[i]->row.id, &list[i]->row);
	}
	if (ids->len > 0)
		db_each(db, "jobs_states", ARGS(IDS(ids->data, ids->len)), set_state, rows);
}

static void
admit_and_resolve(struct db *db, struct admission **list, size_t n)
{
	jobs_admit(db, list, n);
	resolve_new_dependencies(db, list, n);
	reread_blocked_states(db, list, n);
}

static bool
add_tagged_parents(struct db *db, struct admission *a, const char *tag, GError **err)
{
	struct filter filter = { .tag = tag, .since = INT64_MIN, .until = INT64_MAX };
	struct window all = { 1, db_int(db, "job_highest", NULL, 0) };
	g_autoptr(GArray) ids = window_oldest(db, filter, all, AFTER_TAG_MAX + 1);

	if (ids->len > AFTER_TAG_MAX)
		return fail(err, ERR_TOO_LARGE,
		    "--after-tag: over %d jobs have the tag %s; give each batch a tag of its own",
		    AFTER_TAG_MAX, tag);
	admission_add_after(a, ids);
	return true;
}

static bool
runs_always(const struct admission *a)
{
	return a->row.after && get_bool(a->spec, "always");
}

/* It is asked once for the list, so that such jobs can be stored together. */
static bool
must_refuse_always(struct db *db, struct admission **list, size_t n)
{
	for (size_t i = 0; i < n; i++)
		if (runs_always(list[i]))
			return !roster_check_upgraded(db, "--always", NULL);
	return false;
}

/* Whether something must be read about the job once those before it are stored. */
static bool
needs_preparing(const struct admission *a, bool refuse_always)
{
	return get_str(a->spec, "after_tag") || (refuse_always && runs_always(a));
}

/* A host of release 0.1 would cancel a job with --always when it ended one of its parents. */
static bool
prepare(struct db *db, struct admission *a)
{
	const char *tag = get_str(a->spec, "after_tag");
	g_autoptr(GError) err = NULL;

	if ((!get_bool(a->spec, "always") || roster_check_upgraded(db, "--always", &err)) &&
	    (!tag || add_tagged_parents(db, a, tag, &err)))
		return true;
	admission_refuse(a, err);
	return false;
}

static void
submit_in_order(struct db *db, struct admission **list, size_t n)
{
	bool refuse_always = must_refuse_always(db, list, n);

	for (size_t first = 0, end; first < n; first = end) {
		for (end = first + 1; end < n && !needs_preparing(list[end], refuse_always);)
			end++;
		if (needs_preparing(list[first], refuse_always) && !prepare(db, list[first]))
			first++;
		admit_and_resolve(db, list + first, end - first);
	}
}

void
jobs_submit(struct db *db, struct admission **list, size_t n)
{
	for (size_t first = 0, end; first < n; first = end) {
		const struct admission *a = list[first];

		for (end = first + 1;
		    end < n && (a->child ? is_same_child_set(a, list[end]) : !list[end]->child);)
			end++;
		if (a->child)
			children_submit(db, list + first, end - first, submit_in_order);
		else
			submit_in_order(db, list + first, end - first);
	}
}

bool
admission_check_workers(struct db *db, const struct admission *a, const struct roster **roster,
    char **warning, GError **err)
{
	g_autoptr(local_host_t) local = local_host_ref();
	const struct lane *lane = &a->row.lane;

	if (lane_is_on(lane, local->host) && workers_coverage(local->workers, lane) == COVERAGE_OK)
		return true;
	if (!*roster)
		*roster = roster_read(db);
	enum coverage coverage = roster_coverage(*roster, lane);
	g_autofree char *why =
	    coverage == COVERAGE_OK ? NULL : coverage_explain(coverage, lane, NULL);
	if (coverage == COVERAGE_NO_SHELL)
		return fail(err, ERR_FORBIDDEN, "%s", why);
	*warning = g_steal_pointer(&why);
	return true;
}

static bool
is_known_task(const GPtrArray *workers, const char *task)
{
	for (guint i = 0; i < workers->len; i++)
		if (worker_is_able(workers->pdata[i], &(struct need){ NEED_TASK, task }))
			return true;
	return false;
}

static char *
check_on_failure(struct db *db, const char *task, const struct roster **roster)
{
	g_autoptr(local_host_t) local = local_host_ref();

	if (json_object_get(local->tasks, task) || is_known_task(local->workers, task))
		return NULL;
	if (!*roster)
		*roster = roster_read(db);
	FOR_EACH_HOST (host, *roster)
		if (is_known_task(host->workers, task))
			return NULL;
	return g_strdup_printf("--on-failure: no worker knows the task %s, so it would wait; check "
			       "the name, or add [task %s] to the configuration",
	    task, task);
}

void
admission_set_warning(struct db *db, const struct admission *a, const struct roster **roster,
    const char *about_workers, json_t *answer)
{
	const char *task = get_str(a->spec, "on_failure");
	g_autofree char *about_task = task ? check_on_failure(db, task, roster) : NULL;
	const char *parts[] = { params_unsent_reason(a->spec), about_task, about_workers };
	const char *text = NULL;

	for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
		if (parts[i])
			text = text ? db_printf(db, "%s; also, %s", text, parts[i]) : parts[i];
	if (text)
		set_str(answer, "warning", text);
}

/* A restricted token must not learn of another's job, nor take it for its own. */
static bool
met_job_of_others(struct db *db, const struct admission *a)
{
	const struct token *t = a->who ? a->who->token : NULL;

	if (!t || token_is_unrestricted(t))
		return false;

	g_autoptr(json_t) job = db_row(db, "jobs_bounds", ARGS(IDS(&a->row.id, 1)));

	return !str_is(job, "submitter", t->user);
}

bool
admission_is_accepted(struct db *db, const struct admission *a, GError **err)
{
	const struct new_job *row = &a->row;
	bool pending = row->result == ADMIT_MAX_PENDING;

	if (row->result == ADMIT_REFUSED)
		return fail(err, a->refusal->code, "%s", a->refusal->message);
	if (row->result == ADMIT_NO_PARENT)
		return fail(err, ERR_NOT_FOUND,
		    "--after: there is no job %" PRId64 "; submit that one first", row->id);
	if (row->result == ADMIT_LOCK_IN_USE && met_job_of_others(db, a))
		return fail(err, ERR_LOCK_IN_USE,
		    "the lock %s is in use by another's job; submit this later, or let it wait",
		    row->lock);
	if (row->result == ADMIT_LOCK_IN_USE)
		return fail_lock_in_use(db, row->lock, row->id, err);
	if (admission_met_limit(row) && met_job_of_others(db, a))
		return fail(err, ERR_QUEUE_FULL,
		    "others' jobs named %s have reached the limit in queue %s; submit it later",
		    row->name, row->lane.queue);
	if (admission_met_limit(row) && !admission_is_coalesced(a))
		return fail(err, ERR_QUEUE_FULL,
		    "%s has reached --max-%s %" PRId64 " in queue %s (the newest is job %" PRId64
		    "); submit it later, or raise the limit",
		    row->name, pending ? "pending" : "waiting",
		    pending ? row->max_pending : row->max_waiting, row->lane.queue, row->id);
	return true;
}

json_t *
admission_answer(struct db *db, const struct admission *a, GError **err)
{
	const struct new_job *row = &a->row;

	if (!admission_is_accepted(db, a, err))
		return NULL;

	json_t *answer = json_object();

	json_object_set_new_nocheck(answer, "id", row->id ? json_integer(row->id) : json_null());
	set_str(answer, "state", job_state_names[row->state]);
	set_bool(answer, "coalesced", admission_is_coalesced(a));
	set_bool(answer, "duplicate", row->result == ADMIT_DUPLICATE);
	if (row->result == ADMIT_OK && !row->after && get_str(a->spec, "after_tag"))
		json_object_set_new(answer, "warning",
		    value_printf("no job has the tag %s, so this one waits for none",
			get_str(a->spec, "after_tag")));
	return answer;
}
