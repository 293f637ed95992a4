#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/error.h"
#include "lib/base/text.h"
#include "supervisord/base/log.h"
#include "supervisord/jobs/admit.h"
#include "supervisord/jobs/local_host.h"
#include "supervisord/jobs/move.h"
#include "supervisord/jobs/roster.h"
#include "supervisord/jobs/transition.h"
#include "supervisord/store/spec.h"

#define LOCK_MAX 2000 /* PostgreSQL's indexes take no more */

/* The host that runs a task gives it these, so they need no allow-shell-jobs. */
static const char *const not_defaults[] = { "command", "cwd", "env", "env_file", NULL };
static const char *const columns[] = { "name", "queue", "priority", "host", NULL };

static void
take_task_defaults(json_t *spec, json_t *task)
{
	const char *key;
	json_t *value;

	json_object_foreach (task, key, value) {
		if (text_index(not_defaults, key) < 0 && !json_object_get(spec, key) &&
		    !job_has_rival(spec, key))
			json_object_set(spec, key, value);
	}
}

/* The job may be about to make the directory, so the part of it that is missing is taken as
 * written. */
static char *
resolve(const char *path)
{
	char *real = realpath(path, NULL);

	if (real || errno != ENOENT)
		return real;

	g_autofree char *trimmed = g_strdup(path);

	for (size_t n = strlen(trimmed); n > 1 && trimmed[n - 1] == '/'; n--)
		trimmed[n - 1] = '\0';

	g_autofree char *above = g_path_get_dirname(trimmed), *last = g_path_get_basename(trimmed);
	g_autofree char *base = resolve(above), *target = g_file_read_link(trimmed, NULL);

	if (!base)
		return NULL;
	if (!target)
		return g_canonicalize_filename(last, base);

	g_autofree char *followed =
	    g_build_filename(g_path_is_absolute(target) ? "/" : base, target, NULL);

	return resolve(followed);
}

static bool
take_lock(struct admission *a, GError **err)
{
	const char *path = get_str(a->spec, "lock_path");
	g_autofree char *real = path ? resolve(path) : NULL;

	if (!path) {
		a->lock = g_strdup(get_str(a->spec, "lock"));
		return true;
	}
	if (!real)
		return fail(err, ERR_INVALID, "--lock-path %s: %s", path, g_strerror(errno));
	set_str(a->spec, "lock_path", real);
	a->lock = g_utf8_validate(real, -1, NULL) ? g_strdup(real) : text_escape(real);
	return strlen(a->lock) <= LOCK_MAX ||
	    fail(err, ERR_TOO_LARGE, "--lock-path is over %d bytes; use --lock with a name",
		LOCK_MAX);
}

static char *
need_of(const json_t *spec)
{
	const char *task = job_task(spec);

	if (task)
		return g_strconcat(job_needs_shell(spec) ? "shell:" : "task:", task, NULL);
	return g_strdup(get_str(spec, "url") ? "http" : "shell");
}

static char *
encode(json_t *spec)
{
	g_autoptr(json_t) rest = json_object();
	const char *key;
	json_t *value;

	json_object_foreach (spec, key, value)
		if (text_index(columns, key) < 0)
			json_object_set_nocheck(rest, key, value);
	return spec_encode(rest);
}

static void
fill_entry(struct admission *a)
{
	const json_t *spec = a->spec, *after = json_object_get(spec, "after");
	const char *queue = get_str(spec, "queue"), *host = get_str(spec, "host");

	a->spec_text = encode(a->spec);
	a->after = json_array_size(after) > 0 ? json_dumps(after, JSON_COMPACT) : NULL;
	a->row = (struct new_job){
		.name = get_str(spec, "name"),
		.lane = { queue ? queue : get_str(job_defaults(), "queue"),
		    host && strcmp(host, "any") != 0 ? host : "", a->need },
		.priority = get_int(spec, "priority", 0),
		.run_at_is_fixed = get_str(spec, "at") != NULL,
		.lock = a->lock,
		.key = get_str(spec, "idempotency_key"),
		.schedule = get_str(spec, "schedule"),
		.user = a->who ? a->who->user : NULL,
		.spec_text = a->spec_text,
		.after = a->after,
		.max_waiting = get_int(spec, "max_waiting", 0),
		.max_pending = get_int(spec, "max_pending", 0),
		.reject_if_locked = a->lock && str_is(spec, "on_conflict", "reject"),
	};
}

bool
admission_init(struct admission *a, const json_t *fields, const struct peer *who, GError **err)
{
	g_autoptr(local_host_t) local = local_host_ref();
	const char *task = job_task(fields);

	*a = (struct admission){ .spec = json_copy((json_t *)fields), .who = who };
	if (task)
		take_task_defaults(a->spec, json_object_get(local->tasks, task));
	if (!job_check(a->spec, err) || !take_lock(a, err))
		return false;
	if (!value_is_text(json_object_get(a->spec, "params")))
		return fail(
		    err, ERR_INVALID, "params: a string is not UTF-8; encode bytes, in base64 say");
	a->need = need_of(a->spec);
	if (!get_str(a->spec, "name")) {
		g_autofree char *name = job_name(a->spec);

		set_str(a->spec, "name", name);
	}
	if (!get_str(a->spec, "host") &&
	    (strcmp(a->need, "shell") == 0 || get_str(a->spec, "lock_path")))
		set_str(a->spec, "host", local->host);
	fill_entry(a);
	return true;
}

void
admission_clear(struct admission *a)
{
	json_decref(a->spec);
	g_free(a->need);
	g_free(a->lock);
	g_free(a->spec_text);
	free(a->after);
	*a = (struct admission){ 0 };
}

static void
set_start(struct admission *a, int64_t now)
{
	struct new_job *e = &a->row;

	e->run_at = now + get_int(a->spec, "delay_ms", 0);
	if (e->run_at_is_fixed)
		time_parse(get_str(a->spec, "at"), &e->run_at, NULL);
	e->state = e->after ?
	    JOB_BLOCKED :
	    state_when_free(&(struct job){ .run_at = e->run_at, .lock = e->lock }, now);
}

static void
audit_shell_job(struct db *db, const struct admission *a)
{
	g_autofree char *shown = job_command_start(a->spec);
	const char *cwd = get_str(a->spec, "cwd");

	audit_add(db->audit, AUDIT_SHELL_JOBS, "submitted", a->who,
	    A_FIELDS(A_INT("job_id", a->row.id), A_STR("name", a->row.name),
		A_STR("cwd", cwd || job_task(a->spec) ? cwd : get_str(a->spec, "lock_path")),
		A_STR("command", shown)));
}

static bool
is_full(const struct new_job *e)
{
	return e->result == ADMIT_MAX_WAITING || e->result == ADMIT_MAX_PENDING;
}

static bool
coalesces(const struct admission *a)
{
	return is_full(&a->row) && !str_is(a->spec, "on_full", "reject");
}

static void
audit_verdict(struct db *db, const struct admission *a)
{
	const struct new_job *e = &a->row;

	if (is_full(e) || e->result == ADMIT_LOCK_IN_USE)
		audit_add(db->audit, AUDIT_BACKPRESSURE, coalesces(a) ? "coalesced" : "rejected",
		    a->who,
		    A_FIELDS(A_STR("queue", e->lane.queue), A_STR("name", e->name),
			A_INT_IF(is_full(e), "waiting_count", e->count),
			A_INT_IF(e->max_waiting, "max_waiting", e->max_waiting),
			A_INT_IF(e->max_pending, "max_pending", e->max_pending),
			A_STR("lock", is_full(e) ? NULL : e->lock),
			A_INT_IF(coalesces(a), "returned_job_id", e->id)));
	if (e->result != ADMIT_OK)
		return;
	audit_add(db->audit, AUDIT_JOBS, "submitted", a->who,
	    A_FIELDS(
		A_INT("job_id", e->id), A_STR("name", e->name), A_STR("queue", e->lane.queue)));
	if (g_str_has_prefix(a->need, "shell"))
		audit_shell_job(db, a);
}

static bool
is_new_and_blocked(const struct new_job *e)
{
	return e->result == ADMIT_OK && !e->dry_run && e->state == JOB_BLOCKED;
}

static void
unblock(struct db *db, struct new_job **entries, size_t n)
{
	g_autoptr(GHashTable) settled = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GArray) ids = g_array_new(false, false, sizeof(int64_t));

	for (size_t i = 0; i < n; i++) {
		const struct new_job *e = entries[i];
		struct job *job = is_new_and_blocked(e) && e->after ? job_read(db, e->id) : NULL;

		if (job && job->waits_for_parents)
			after_settle(db, job);
		else if (is_new_and_blocked(e) && !e->after &&
		    g_hash_table_add(settled, (char *)e->lock))
			lock_settle(db, e->lock);
		if (is_new_and_blocked(e))
			g_array_append_val(ids, e->id);
	}
	if (ids->len == 0)
		return;

	/* In the order of their ids, as the entries are. */
	g_autoptr(json_t) states = db_rows(db, "jobs_states", ARGS(IDS(ids->data, ids->len)));

	for (size_t i = 0, k = 0; i < n && k < json_array_size(states); i++)
		if (is_new_and_blocked(entries[i]))
			entries[i]->state = text_index(
			    job_state_names, get_str(json_array_get(states, k++), "state"));
}

void
admit(struct db *db, struct admission **list, size_t n)
{
	g_autofree struct new_job **entries = g_new(struct new_job *, n);

	if (n == 0)
		return;
	for (size_t i = 0; i < n; i++) {
		set_start(list[i], db->now);
		entries[i] = &list[i]->row;
	}
	db_admit(db, entries, n);
	for (size_t i = 0; i < n; i++) {
		const struct new_job *e = entries[i];

		if (e->dry_run)
			continue;
		audit_verdict(db, list[i]);
		if (e->result == ADMIT_OK)
			job_announce(db, &e->lane, e->state, e->priority, e->id);
	}
	unblock(db, entries, n);
}

static const char *
advice(struct db *db, const struct job *job, const char *ctl)
{
	const char *cancel = db_printf(db, "end it with: %s cancel %" PRId64, ctl, job->id);

	if (job->state == JOB_PAUSED)
		return db_printf(db,
		    "let it go on with: %s approve %" PRId64 ", refuse with: %s reject %" PRId64
		    ", or %s",
		    ctl, job->id, ctl, job->id, cancel);
	return db_printf(db,
	    "queue behind it with --on-conflict wait, %s with: %s %s %" PRId64 ", or %s",
	    job->state == JOB_RUNNING ? "wait for it" : "see what holds it up", ctl,
	    job->state == JOB_RUNNING ? "wait" : "why", job->id, cancel);
}

bool
lock_conflict(struct db *db, const char *lock, int64_t holder, GError **err)
{
	g_autoptr(local_host_t) local = local_host_ref();
	const struct job *job = job_read(db, holder);

	if (!job)
		return fail(
		    err, ERR_LOCK_IN_USE, "the lock %s was in use a moment ago; try again", lock);
	return fail(err, ERR_LOCK_IN_USE,
	    "the lock %s is in use by %s (job %" PRId64 ", %s, %s %s ago); %s", lock, job->name,
	    job->id, job_state_names[job->state], job->started_at ? "started" : "submitted",
	    duration_text(db->now - (job->started_at ? job->started_at : job->created_at)).s,
	    advice(db, job, local->ctl));
}

static bool
is_accepted(struct db *db, const struct admission *a, GError **err)
{
	const struct new_job *e = &a->row;
	bool pending = e->result == ADMIT_MAX_PENDING;

	if (e->result == ADMIT_NO_PARENT)
		return fail(err, ERR_NOT_FOUND,
		    "--after: there is no job %" PRId64 "; submit that one first", e->id);
	if (e->result == ADMIT_LOCK_IN_USE)
		return lock_conflict(db, e->lock, e->id, err);
	if (is_full(e) && !coalesces(a))
		return fail(err, ERR_QUEUE_FULL,
		    "%s has reached --max-%s %" PRId64 " in queue %s (the newest is job %" PRId64
		    "); submit it later, or raise the limit",
		    e->name, pending ? "pending" : "waiting",
		    pending ? e->max_pending : e->max_waiting, e->lane.queue, e->id);
	return true;
}

json_t *
admission_answer(struct db *db, const struct admission *a, GError **err)
{
	const struct new_job *e = &a->row;

	if (!is_accepted(db, a, err))
		return NULL;

	json_t *answer = json_object();

	json_object_set_new_nocheck(answer, "id", e->id ? json_integer(e->id) : json_null());
	set_str(answer, "state", job_state_names[e->state]);
	set_bool(answer, "coalesced", is_full(e));
	set_bool(answer, "duplicate", e->result == ADMIT_DUPLICATE);
	return answer;
}

bool
admission_guard(
    struct db *db, const struct admission *a, json_t **roster, char **warning, GError **err)
{
	g_autoptr(local_host_t) local = local_host_ref();
	const struct lane *lane = &a->row.lane;

	if (lane_is_on(lane, local->host) && workers_service(local->workers, lane) == SERVICE_READY)
		return true;
	if (!*roster)
		*roster = roster_read(db);

	enum service service = roster_service(*roster, lane);
	g_autofree char *why =
	    service == SERVICE_READY ? NULL : service_explain(service, lane, NULL);

	if (service == SERVICE_NO_SHELL)
		return fail(err, ERR_FORBIDDEN, "%s", why);
	*warning = g_steal_pointer(&why);
	return true;
}

void
submit_on_failure(struct db *db, const char *task, json_t *params)
{
	g_autoptr(json_t) fields =
	    json_pack("{ss sb so*}", "name", task, "alert", true, "params", params);
	const struct field *field = field_by_key(FIELD_TABLES(job_fields), "params");
	struct admission a, *list = &a;

	/* An alert that says less is better than none. */
	if (params && !field_check(field, params, NULL)) {
		set_str(params, "params", NULL);
		set_str(params, "result", NULL);
	}
	if (params && !field_check(field, params, NULL))
		json_object_set_new(fields, "params",
		    json_pack("{sO* sO*}", "id", json_object_get(params, "id"), "name",
			json_object_get(params, "name")));

	g_autoptr(GString) text = g_string_new(NULL);

	/* Through JSON, which mends the bytes of arguments and paths that params cannot hold. */
	value_dump(text, fields);

	g_autoptr(json_t) clean = json_loads(text->str, JSON_ALLOW_NUL, NULL);
	g_autoptr(GError) err = NULL;

	if (admission_init(&a, clean, NULL, &err))
		admit(db, &list, 1);
	else
		log_warn("cannot submit the on-failure task %s: %s", task, err->message);
	if (!err && a.row.result == ADMIT_BUSY)
		db_retry_later(db);
	admission_clear(&a);
}
