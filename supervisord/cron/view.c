#include "supervisord/cron/view.h"

#include "supervisord/jobs/declaration.h"

/* Converts a row of {{run_rows}}. */
static json_t *
run_to_json(const json_t *row)
{
	static const char *const ending[] = { "outcome", "exit_code", "signal", "http_status",
		"duration_ms" };
	/* If the job has been retried since, the ending that the run recorded is out of date. */
	bool finished = get_str(row, "live_state") == NULL;
	json_t *run = json_object();

	set_time(run, "tick", get_int(row, "tick", 0));
	set_str(run, "trigger", get_str(row, "cause"));
	json_object_set(run, "job_id", json_object_get(row, "job_id"));
	set_str(run, "state", get_str(row, finished ? "state" : "live_state"));
	for (size_t i = 0; i < G_N_ELEMENTS(ending); i++)
		json_object_set(
		    run, ending[i], finished ? json_object_get(row, ending[i]) : json_null());
	set_time(run, "finished_at", finished ? get_int(row, "finished_at", 0) : 0);
	set_int(run, "skipped", get_int(row, "skipped", 0));
	set_time(run, "last_tick", get_int(row, "last_tick", 0));
	set_str(run, "reason", get_str(row, "reason"));
	if (get_int(row, "skipped", 0) != 0)
		set_str(run, "outcome", "skipped");
	else if (str_is(run, "state", "cancelled"))
		set_str(run, "outcome", "cancelled");
	return run;
}

/* The latest run that made a job, or JSON null. */
static json_t *
last_run_to_json(struct db *db, const char *schedule)
{
	g_autoptr(json_t) row = db_row(db, "run_last", ARGS(TEXT(schedule)));

	return row != NULL ? run_to_json(row) : json_null();
}

json_t *
runs_page(struct db *db, const char *schedule, int64_t cursor, int64_t limit)
{
	g_autoptr(json_t) rows =
	    db_rows(db, "runs_page", ARGS(TEXT(schedule), INT(cursor), INT(limit + 1)));
	size_t count = MIN(json_array_size(rows), (size_t)limit);
	json_t *runs = json_array(), *next = NULL;

	for (size_t i = 0; i < count; i++)
		json_array_append_new(runs, run_to_json(json_array_get(rows, i)));
	if (json_array_size(rows) > count)
		next = json_object_get(json_array_get(rows, count - 1), "id");
	return json_pack("{so sO?}", "runs", runs, "next", next);
}

/* The files that declare it, with the one that holds first. */
static json_t *
declarations_to_json(struct db *db, const schedule_t *s)
{
	const GArray *all = s->is_declared ? declarations_of(db, "schedule", s->name) : NULL;
	json_t *list = json_array();

	for (guint i = 0; all != NULL && i < all->len; i++) {
		const struct declaration *d = &g_array_index(all, struct declaration, i);

		json_array_append_new(list, json_pack("{ss ss}", "host", d->host, "file", d->path));
	}
	return list;
}

/* What this host's file has it run, since the store does not know; or JSON null. */
static json_t *
local_command_to_json(struct db *db, const schedule_t *s)
{
	const json_t *task = s->is_declared ? schedule_local_task(db, s) : NULL;
	g_autofree char *request = get_str(task, "url") != NULL ? job_command(task) : NULL;

	return value_str(request != NULL ? request : get_str(task, "command"));
}

json_t *
schedule_to_json(struct db *db, const schedule_t *s)
{
	json_t *out = json_object();

	set_str(out, "name", s->name);
	set_str(out, "expr", s->expr);
	set_str(out, "tz", s->tz);
	set_str(out, "overlap", s->overlap_name);
	set_str(out, "catch_up", s->catch_up_name);
	set_str(out, "source", s->source);
	json_object_set_new(out, "declared", declarations_to_json(db, s));
	json_object_set_new(out, "command", local_command_to_json(db, s));
	set_str(out, "boot_host", s->boot_host);
	set_int(out, "expect_success_ms", s->expect_success);
	set_int(out, "jitter_ms", s->job.jitter);
	set_int(out, "jitter_delay_ms", s->cron != NULL ? s->cron->delay : 0);
	set_bool(out, "paused", s->paused);
	set_time(out, "next_at", s->paused || s->error != NULL ? 0 : s->next_at);
	set_time(out, "last_success_at", s->last_success_at);
	set_bool(out, "late", !s->paused && s->error == NULL && schedule_is_overdue(s, db->now));
	set_int(out, "skips", s->skips);
	set_str(out, "user", s->is_declared ? NULL : s->set_by);
	set_time(out, "set_at", s->set_at);
	set_str(out, "error", s->error);
	json_object_set_new(
	    out, "job", s->job.spec != NULL ? job_redact(s->job.spec) : json_null());
	json_object_set_new(out, "last_run", last_run_to_json(db, s->name));
	return out;
}
