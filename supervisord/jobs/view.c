#include "supervisord/jobs/view.h"
#include "proto/requests.h"
#include "supervisord/jobs/filter.h"
#include "supervisord/jobs/local_host.h"
#include "supervisord/jobs/transition.h"
#include "supervisord/store/store.h"

#define PAGE_JOBS 500
#define PAGE_BYTES (100 << 10)
#define PAGE_WINDOWS 10
#define HISTORY_MAX 1000 /* the latest attempts, and the first steps, of one job */
#define ERRORS_SHOWN 100

json_t *
view_spec(const json_t *spec)
{
	g_autoptr(local_host_t) local = local_host_ref();
	json_t *view = job_redact(spec);
	int64_t timeout = job_timeout(local, spec);

	json_object_del(view, "alert");
	json_object_update_missing(view, (json_t *)job_defaults());
	json_object_update_missing_new(
	    view, json_pack("{sn s[] ss}", "params", "tags", "host", "any"));
	set_int(view, "timeout_ms", timeout);
	if (local->on_failure && !get_str(spec, "on_failure") && !get_bool(spec, "alert"))
		set_str(view, "on_failure", local->on_failure);
	return view;
}

static json_t *
parsed(const char *text)
{
	json_t *value = text ? json_loads(text, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL) : NULL;

	return value ? value : json_null();
}

static json_t *
summary(struct job *job, const struct cell *extra)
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
	json_object_set_new(view, "result", parsed(extra[2].p));
	set_time(view, "created_at", job->created_at);
	set_time(view, "run_at", job->run_at);
	set_time(view, "started_at", job->started_at);
	set_time(view, "finished_at", job->finished_at);
	json_object_set_new(view, "gate", parsed(job->state == JOB_PAUSED ? job->gate : NULL));
	return view;
}

static void
add_summary(const struct cell *column, void *list)
{
	struct job *job = job_from_row(column);

	json_array_append_new(list, summary(job, column + JOB_COLUMNS));
	job_free(job);
}

static json_t *
summaries(struct db *db, const int64_t *ids, size_t n)
{
	json_t *list = json_array();

	db_each(db, "jobs_show", ARGS(IDS(ids, n)), add_summary, list);
	return list;
}

static void
show_time(json_t *row, const char *key)
{
	set_time(row, key, get_int(row, key, 0));
}

static json_t *
attempts_of(struct db *db, const struct job *job)
{
	g_autoptr(json_t) newest_first =
	    db_rows(db, "attempts_of", ARGS(INT(job->id), INT(HISTORY_MAX)));
	json_t *list = json_array(), *row;
	size_t i;

	if (job->state == JOB_RUNNING)
		json_array_insert_new(newest_first, 0,
		    json_pack("{sI ss? sn sn sn sn sI sn sI sn}", "number",
			(json_int_t)job->attempt, "host", job->ran_on, "outcome", "exit_code",
			"signal", "http_status", "started_at", (json_int_t)job->started_at,
			"finished_at", "duration_ms", (json_int_t)MAX(db->now - job->started_at, 0),
			"error"));
	json_array_foreach (newest_first, i, row) {
		show_time(row, "started_at");
		show_time(row, "finished_at");
		if (i >= ERRORS_SHOWN)
			set_str(row, "error", NULL);
		json_array_insert(list, 0, row);
	}
	return list;
}

json_t *
view_job(struct db *db, int64_t id)
{
	g_autoptr(json_t) list = summaries(db, &id, 1);
	const struct job *job = job_read(db, id);

	if (!job || json_array_size(list) == 0)
		return NULL;

	json_t *view = json_incref(json_array_get(list, 0));
	json_t *steps = db_rows(db, "steps_of", ARGS(INT(id), INT(HISTORY_MAX)));

	for (size_t i = 0; i < json_array_size(steps); i++)
		show_time(json_array_get(steps, i), "finished_at");
	json_object_set_new(view, "steps", steps);
	json_object_set_new(view, "attempts", attempts_of(db, job));
	return view;
}

static void
run_get(struct db *db, struct op *op)
{
	int64_t id = get_int(op->req->args, "id", 0);

	if (!(op->result = view_job(db, id)))
		no_such_job(id, &op->error);
}

void
queue_get(struct request *req)
{
	static const struct op_type get_op = { THREAD_READER, run_get };

	op_post_new(&get_op, req);
}

struct page {
	int64_t ids[PAGE_JOBS];
	size_t n, most;
	int64_t bytes;
};

static bool
is_full(const struct page *page)
{
	return page->n == page->most || page->bytes > PAGE_BYTES;
}

/* A large job gets a page to itself. */
static void
add_id(const struct cell *column, void *arg)
{
	struct page *page = arg;

	if (is_full(page))
		return;
	page->bytes += column[1].n;
	if (page->n == 0 || page->bytes <= PAGE_BYTES)
		page->ids[page->n++] = column[0].n;
}

static void
run_list(struct db *db, struct op *op)
{
	const json_t *args = op->req->args;
	struct filter filter = filter_read(db, args, ANY_STATE, db->now);
	int64_t limit = get_int(args, "limit", 0);
	struct page page = { .most = limit > 0 ? MIN(limit, PAGE_JOBS) : PAGE_JOBS };
	int64_t top = db_int(db, "id_below", ARGS(INT(get_int(args, "cursor", INT64_MAX))), 0);

	for (int i = 0; i < PAGE_WINDOWS && top > 0 && !is_full(&page); i++) {
		int64_t bottom = MAX(top - WINDOW, 0) + 1;

		db_each(db, "filter_newest",
		    ARGS(INT(bottom), INT(top), FILTER_CELLS(filter),
			INT((int64_t)(page.most - page.n))),
		    add_id, &page);
		top = db_int(db, "id_below",
		    ARGS(INT((is_full(&page) ? page.ids[page.n - 1] : bottom) - 1)), 0);
	}
	if (limit > 0 && (int64_t)page.n == limit)
		top = 0;
	op->result = json_pack("{so so}", "jobs", summaries(db, page.ids, page.n), "next",
	    top > 0 ? json_integer(top) : json_null());
}

void
queue_list(struct request *req)
{
	static const struct op_type list_op = { THREAD_READER, run_list };

	fields_fill(list_fields, req->args);
	op_post_new(&list_op, req);
}
