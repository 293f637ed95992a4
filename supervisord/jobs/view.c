#include "supervisord/jobs/view.h"

#include "supervisord/jobs/run_as.h"
#include "supervisord/jobs/suspension.h"
#include "supervisord/jobs/transition.h"

#define HISTORY_MAX 1000 /* the latest attempts, and the first steps, of one job */
#define ERRORS_SHOWN 100

json_t *
view_spec(const json_t *spec)
{
	g_autoptr(local_host_t) local = local_host_ref();
	json_t *view = job_redact(spec);
	int64_t timeout = job_timeout(local, spec);

	json_object_del(view, "alert");
	json_object_del(view, "http_key");
	json_object_update_missing(view, (json_t *)job_defaults());
	json_object_update_missing_new(
	    view, json_pack("{sn s[] ss}", "params", "tags", "host", "any"));
	set_int(view, "timeout_ms", timeout);
	if (local->on_failure && !get_str(spec, "on_failure") && !get_bool(spec, "alert"))
		set_str(view, "on_failure", local->on_failure);
	return view;
}

static json_t *
parse_or_null(const char *text)
{
	json_t *value = text ? json_loads(text, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL) : NULL;

	return value ? value : json_null();
}

static json_t *
int_or_null(const struct cell *column)
{
	return column->null ? json_null() : json_integer(column->n);
}

static const char *
text_or_null(const struct cell *column)
{
	return column->null || column->n == 0 ? NULL : column->p;
}

/* The columns are done, total, message, step and warning. */
static void
add_progress(json_t *view, const struct job *job, const struct cell *column)
{
	json_object_set_new(view, "progress",
	    column[0].null && !text_or_null(&column[2]) ?
		json_null() :
		json_pack("{so so so}", "done", int_or_null(&column[0]), "total",
		    int_or_null(&column[1]), "message", value_str(text_or_null(&column[2]))));
	set_str(view, "step", job->state == JOB_COMPLETED ? NULL : text_or_null(&column[3]));
	set_str(view, "warning", text_or_null(&column[4]));
}

static void
add_suspension(struct db *db, json_t *view, const struct job *job)
{
	struct suspension s = job->state == JOB_RUNNING ? (struct suspension){ NOT_SUSPENDED } :
							  suspension_of(db, job);
	json_t *map = s.kind == NOT_SUSPENDED ? json_null() : json_object();

	json_object_set_new(view, "gate",
	    s.kind == SUSPENDED_AT_GATE ?
		json_pack("{ss? ss?}", "name", s.name, "message", s.message) :
		json_null());
	json_object_set_new(view, "suspended", map);
	if (s.kind == NOT_SUSPENDED)
		return;
	set_str(map, "kind", suspension_kind_names[s.kind]);
	set_str(map, "name", s.name);
	set_time(map, "until", job->state == JOB_DELAYED ? job->run_at : s.until);
}

/* The user of its last attempt; or, until it has finished, the one that this host would give it. */
static void
set_run_as(json_t *view, const struct job *job, const char *recorded)
{
	g_autoptr(local_host_t) local = local_host_ref();
	const char *planned = task_user(local, need_of_lane(&job->lane).task);

	set_str(view, "run_as", planned && !state_is_final(job->state) ? planned : recorded);
}

/* extra is submitter, exit_code, result, run_as, duration_ms, and the columns of add_progress(). */
static json_t *
job_to_json(struct db *db, struct job *job, const struct cell *extra)
{
	json_t *view = json_object();

	set_int(view, "id", job->id);
	set_str(view, "name", job->name);
	set_str(view, "queue", job->lane.queue);
	set_str(view, "state", job_state_names[job->state]);
	set_int(view, "priority", job->priority);
	set_str(view, "host", *job->lane.host ? job->lane.host : "any");
	json_object_update_missing_new(view, view_spec(job_spec(job)));
	set_str(view, "user", extra[0].p);
	set_run_as(view, job, extra[3].p);
	set_int(view, "attempts_made", job->failures + (job->state == JOB_COMPLETED));
	set_int(view, "stalls", job->stalls);
	json_object_set_new(view, "exit_code", int_or_null(&extra[1]));
	set_str(view, "error", job->error);
	json_object_set_new(view, "result", parse_or_null(extra[2].p));
	set_time(view, "created_at", job->created_at);
	set_time(view, "run_at", job->run_at);
	set_time(view, "started_at", job->started_at);
	set_time(view, "finished_at", job->finished_at);
	json_object_set_new(view, "duration_ms", int_or_null(&extra[4]));
	json_object_set_new(view, "parent", job->parent ? json_integer(job->parent) : json_null());
	add_suspension(db, view, job);
	add_progress(view, job, extra + 5);
	return view;
}

struct listing {
	struct db *db;
	json_t *list;
};

static void
add_job(const struct cell *column, void *arg)
{
	const struct listing *l = arg;
	struct job *job = job_from_row(column);

	job_hide_claim(job);
	json_array_append_new(l->list, job_to_json(l->db, job, column + JOB_COLUMNS));
	job_free(job);
}

json_t *
view_jobs(struct db *db, const int64_t *ids, size_t n)
{
	json_t *list = json_array();

	db_each(db, "jobs_show", ARGS(IDS(ids, n)), add_job, &(struct listing){ db, list });
	return list;
}

static void
format_time(json_t *row, const char *key)
{
	set_time(row, key, get_int(row, key, 0));
}

static json_t *
attempts_to_json(struct db *db, const struct job *job)
{
	g_autoptr(json_t) newest_first =
	    db_rows(db, "attempts_of", ARGS(INT(job->id), INT(HISTORY_MAX)));
	json_t *list = json_array(), *row;
	size_t i;

	if (job->state == JOB_RUNNING && !job_is_ahead(job))
		json_array_insert_new(newest_first, 0,
		    json_pack("{sI ss? sn sn sn sn sI sn sI sn sn sn}", "number",
			(json_int_t)job->attempt, "host", job->ran_on, "outcome", "exit_code",
			"signal", "http_status", "started_at", (json_int_t)job->started_at,
			"finished_at", "duration_ms", (json_int_t)MAX(db->now - job->started_at, 0),
			"error", "cpu_ms", "peak_memory"));
	json_array_foreach (newest_first, i, row) {
		format_time(row, "started_at");
		format_time(row, "finished_at");
		if (i >= ERRORS_SHOWN)
			set_str(row, "error", NULL);
		json_array_insert(list, 0, row);
	}
	return list;
}

json_t *
view_job(struct db *db, int64_t id)
{
	g_autoptr(json_t) list = view_jobs(db, &id, 1);
	const struct job *job = job_read(db, id);

	if (!job || json_array_size(list) == 0)
		return NULL;

	json_t *view = json_incref(json_array_get(list, 0));
	json_t *steps = db_rows(db, "steps_of", ARGS(INT(id), INT(HISTORY_MAX)));

	for (size_t i = 0; i < json_array_size(steps); i++)
		format_time(json_array_get(steps, i), "finished_at");
	json_object_set_new(view, "steps", steps);
	json_object_set_new(view, "attempts", attempts_to_json(db, job));
	return view;
}
