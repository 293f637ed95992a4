#include "supervisord/jobs/admission.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/error.h"
#include "lib/base/text.h"
#include "supervisord/jobs/local_host.h"
#include "supervisord/jobs/lock_path.h"
#include "supervisord/jobs/run_as.h"
#include "supervisord/jobs/task_defaults.h"
#include "supervisord/jobs/token_bounds.h"
#include "supervisord/jobs/transition.h"
#include "supervisord/store/spec.h"
#include "supervisord/store/store.h"

/*
 * The command and what surrounds it are not stored with the job.  The host that runs the task adds
 * them from its own file, and so the job needs no allow-shell-jobs.
 */
static void
add_task_defaults(json_t *spec, local_host_t *local, const char *task)
{
	g_autoptr(json_t) defaults = task_defaults_for(local, task);
	const char *key;
	json_t *value;

	json_object_foreach (defaults, key, value)
		if (!json_object_get(spec, key) && !job_has_rival(spec, key) &&
		    run_as_keeps_default(local, task, key, value))
			json_object_set(spec, key, value);
}

static bool
check_fits_task(const json_t *spec, local_host_t *local, const char *task, GError **err)
{
	const struct field *f = get_str(json_object_get(local->tasks, task), "url") ?
	    job_find_field(spec, JOB_FIELD_PROCESS_ONLY) :
	    NULL;
	g_autofree char *option = f ? field_option(f) : NULL;

	return !f ||
	    fail(err, ERR_INVALID, "--%s is for commands, and the task %s makes an HTTP request",
		option, task);
}

static bool
set_lock(struct admission *a, GError **err)
{
	const char *path = get_str(a->spec, "lock_path");
	g_autoptr(GError) why = NULL;
	g_autofree char *real = path ? lock_path_resolve(path, &why) : NULL;

	if (!path) {
		a->lock = g_strdup(get_str(a->spec, "lock"));
		return true;
	}
	/* An --on-failure job has no later chance, so it takes the path as it is written. */
	if (!real && get_bool(a->spec, "alert") && !g_error_matches(why, DROVER_ERROR, ERR_INVALID))
		real = g_canonicalize_filename(path, "/");
	if (!real) {
		g_propagate_error(err, g_steal_pointer(&why));
		return false;
	}
	set_str(a->spec, "lock_path", real);
	a->lock = g_utf8_validate(real, -1, NULL) ? g_strdup(real) : text_escape(real);
	return strlen(a->lock) <= LOCK_PATH_MAX ||
	    fail(err, ERR_TOO_LARGE, "--lock-path is over %d bytes; use --lock with a name",
		LOCK_PATH_MAX);
}

#define NUMBER_BITS 36 /* the bits above these tell one process's numbers from another's */

static int64_t
next_number(void)
{
	static _Atomic int64_t last;
	int64_t none = 0;

	atomic_compare_exchange_strong(
	    &last, &none, (int64_t)g_random_int_range(1, 1 << (62 - NUMBER_BITS)) << NUMBER_BITS);
	return ++last;
}

bool
admission_came_before(const struct admission *a, int64_t number)
{
	return a->number >> NUMBER_BITS == number >> NUMBER_BITS && a->number < number;
}

/* given is the spec without its task's defaults. */
static bool
set_debounce_key(struct admission *a, const json_t *given, GError **err)
{
	const char *key = get_str(a->spec, "debounce_key"), *queue = a->row.lane.queue;

	if (!json_object_get(a->spec, "debounce_ms"))
		return !get_str(given, "debounce_key") ||
		    fail(err, ERR_INVALID, "--debounce-key needs --debounce");
	if (a->child)
		return fail(err, ERR_INVALID,
		    "--debounce does not go with --child, since each child is a job of its own");
	if (!key && !get_str(given, "name") && !get_str(given, "task"))
		return fail(err, ERR_INVALID,
		    "--debounce needs a NAME or --debounce-key, to know which jobs are the same");

	g_autofree char *shared = key ?
	    g_strconcat("key ", key, NULL) :
	    g_strdup_printf("%zu %s %s", strlen(queue), queue, a->row.name);

	a->debounce_key = token_own_key(a->who ? a->who->token : NULL, shared);
	a->number = next_number();
	return true;
}

/* The text of the spec, without the options that have columns of their own. */
static char *
encode_spec(json_t *spec, bool is_request)
{
	g_autoptr(json_t) rest = json_object();
	const char *key;
	json_t *value;

	/*
	 * A request's Idempotency-Key is otherwise made of the store's id and the job's, and a copy
	 * of a SQLite file repeats both.  A restore looks for this key at the start of the text.
	 */
	if (is_request && !store_is_shared()) {
		g_autofree char *random = g_uuid_string_random();

		set_str(rest, "http_key", random);
	}
	json_object_foreach (spec, key, value)
		if (!job_field_has(key, JOB_FIELD_IS_COLUMN))
			json_object_set_nocheck(rest, key, value);
	return spec_encode(rest);
}

static void
fill_row(struct admission *a, bool is_request)
{
	const json_t *spec = a->spec, *after = json_object_get(spec, "after");
	const char *queue = get_str(spec, "queue"), *host = get_str(spec, "host");

	a->spec_text = encode_spec(a->spec, is_request);
	a->after = json_array_size(after) > 0 ? json_dumps(after, JSON_COMPACT) : NULL;
	a->row = (struct new_job){
		.name = get_str(spec, "name"),
		.lane = { queue ? queue : get_str(job_defaults(), "queue"),
		    host && strcmp(host, "any") != 0 ? host : "", a->need_text },
		.priority = get_int(spec, "priority", 0),
		.run_at_is_fixed = get_str(spec, "at") != NULL,
		.lock = a->lock,
		.group = get_str(spec, "group"),
		.key = a->key,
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
admission_init(struct admission *a, const json_t *spec, const struct peer *who, GError **err)
{
	g_autoptr(local_host_t) local = local_host_ref();
	const char *task = job_task(spec);
	const struct token *token = who ? who->token : NULL;

	*a = (struct admission){ .spec = json_copy((json_t *)spec), .who = who };
	if (task &&
	    (!check_fits_task(spec, local, task, err) ||
		!run_as_check_spec(local, task, spec, err)))
		return false;
	if (!child_request_take(a->spec, &a->child, err))
		return false;
	if (task)
		add_task_defaults(a->spec, local, task);
	if (!job_check(a->spec, err) ||
	    (token && !token_check_new_job(token, local, spec, a->spec, err)) || !set_lock(a, err))
		return false;
	a->key = token_own_key(token, get_str(a->spec, "idempotency_key"));
	if (!value_is_text(json_object_get(a->spec, "params")))
		return fail(
		    err, ERR_INVALID, "params: a string is not UTF-8; encode bytes, in base64 say");
	a->need = need_of_spec(a->spec);
	a->need.new_supervisor |= a->child != NULL;
	a->need_text = need_to_text(&a->need);
	if (!get_str(a->spec, "name")) {
		g_autofree char *name = job_name(a->spec);

		set_str(a->spec, "name", name);
	}
	/* A program or a path that a client names is this host's, unless it says otherwise. */
	if (!get_str(a->spec, "host") &&
	    (a->need.kind == NEED_COMMAND || get_str(a->spec, "lock_path")))
		set_str(a->spec, "host", local->host);
	fill_row(a,
	    a->need.kind == NEED_HTTP ||
		get_str(json_object_get(local->tasks, a->need.task ? a->need.task : ""), "url"));
	return set_debounce_key(a, spec, err);
}

void
admission_clear(struct admission *a)
{
	json_decref(a->spec);
	g_free(a->need_text);
	g_free(a->lock);
	g_free(a->debounce_key);
	g_free(a->key);
	g_free(a->spec_text);
	free(a->after);
	child_request_free(a->child);
	g_clear_error(&a->refusal);
	*a = (struct admission){ 0 };
}

void
admission_add_after(struct admission *a, const GArray *ids)
{
	g_autoptr(json_t) spec = json_copy(a->spec);
	g_autoptr(json_t) after = json_array();

	json_array_extend(after, json_object_get(spec, "after"));
	for (guint i = 0; i < ids->len; i++)
		json_array_append_new(after, json_integer(g_array_index(ids, int64_t, i)));
	json_object_set(spec, "after", after);
	g_free(a->spec_text);
	free(a->after);
	a->row.spec_text = a->spec_text = encode_spec(spec, a->need.kind == NEED_HTTP);
	a->row.after = a->after =
	    json_array_size(after) > 0 ? json_dumps(after, JSON_COMPACT) : NULL;
}

void
admission_refuse(struct admission *a, const GError *why)
{
	g_clear_error(&a->refusal);
	a->refusal = g_error_copy(why);
	a->row.result = ADMIT_REFUSED;
}

bool
admission_met_limit(const struct new_job *row)
{
	return row->result == ADMIT_MAX_WAITING || row->result == ADMIT_MAX_PENDING;
}

bool
admission_is_coalesced(const struct admission *a)
{
	return a->row.result == ADMIT_DEBOUNCED ||
	    (admission_met_limit(&a->row) && !str_is(a->spec, "on_full", "reject"));
}
