#include "supervisord/jobs/view.h"

#include "supervisord/jobs/local_host.h"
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

/* extra is the columns submitter, exit_code and result. */
static json_t *
job_to_json(struct job *job, const struct cell *extra)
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
	set_int(view, "attempts_made", job->failures + (job->state == JOB_COMPLETED));
	set_int(view, "stalls", job->stalls);
	json_object_set_new(
	    view, "exit_code", extra[1].null ? json_null() : json_integer(extra[1].n));
	set_str(view, "error", job->error);
	json_object_set_new(view, "result", parse_or_null(extra[2].p));
	set_time(view, "created_at", job->created_at);
	set_time(view, "run_at", job->run_at);
	set_time(view, "started_at", job->started_at);
	set_time(view, "finished_at", job->finished_at);
	json_object_set_new(
	    view, "gate", parse_or_null(job->state == JOB_PAUSED ? job->gate : NULL));
	return view;
}

static void
add_job(const struct cell *column, void *list)
{
	struct job *job = job_from_row(column);

	json_array_append_new(list, job_to_json(job, column + JOB_COLUMNS));
	job_free(job);
}

json_t *
view_jobs(struct db *db, const int64_t *ids, size_t n)
{
	json_t *list = json_array();

	db_each(db, "jobs_show", ARGS(IDS(ids, n)), add_job, list);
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

	if (job->state == JOB_RUNNING)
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
