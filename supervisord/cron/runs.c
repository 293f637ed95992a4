#include <stdatomic.h>

#include "supervisord/cron/runs.h"
#include "supervisord/store/store.h"

#define EXPIRE_PAGE 2000

static _Atomic int64_t backlog_before; /* not all runs older than this are forgotten yet; or 0 */
static bool expiring;

void
runs_add(struct db *db, const char *schedule, const struct run *run)
{
	db_exec(db, "run_add",
	    ARGS(TEXT(schedule), TEXT(run->trigger), INT(run->tick), INT(db->now),
		INT_IF(run->job != 0, run->job), INT(run->skipped),
		INT_IF(run->skipped != 0, run->last_tick), TEXT(run->reason)));
}

bool
runs_have(struct db *db, const char *schedule, int64_t tick)
{
	return db_int(db, "run_of_tick", ARGS(TEXT(schedule), INT(tick)), 0) != 0;
}

static json_t *
run_to_json(const json_t *row)
{
	static const char *const ending[] = { "outcome", "exit_code", "signal", "http_status",
		"duration_ms" };
	/* A job that was retried has left its ending behind. */
	bool over = get_str(row, "live_state") == NULL;
	json_t *run = json_object();

	set_time(run, "tick", get_int(row, "tick", 0));
	set_str(run, "trigger", get_str(row, "cause"));
	json_object_set(run, "job_id", json_object_get(row, "job_id"));
	set_str(run, "state", get_str(row, over ? "state" : "live_state"));
	for (size_t i = 0; i < G_N_ELEMENTS(ending); i++)
		json_object_set(
		    run, ending[i], over ? json_object_get(row, ending[i]) : json_null());
	set_time(run, "finished_at", over ? get_int(row, "finished_at", 0) : 0);
	set_int(run, "skipped", get_int(row, "skipped", 0));
	set_time(run, "last_tick", get_int(row, "last_tick", 0));
	set_str(run, "reason", get_str(row, "reason"));
	if (get_int(row, "skipped", 0) != 0)
		set_str(run, "outcome", "skipped");
	else if (str_is(run, "state", "cancelled"))
		set_str(run, "outcome", "cancelled");
	return run;
}

json_t *
runs_last(struct db *db, const char *schedule)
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

void
runs_finish(struct db *db, struct job *job)
{
	db_exec(db, "run_finish",
	    ARGS(INT(job->id), INT(job->attempt), TEXT(job_state_names[job->state]), INT(db->now),
		TEXT(job->schedule)));
}

void
runs_expire(struct db *db, int64_t before)
{
	bool more = db_exec(db, "runs_expire", ARGS(INT(before), INT(EXPIRE_PAGE))) == EXPIRE_PAGE;

	atomic_store(&backlog_before, more ? before : 0);
}

static void
expire_run(struct db *db, struct op *op)
{
	runs_expire(db, atomic_load(&backlog_before));
}

static void
expire_done(struct op *op)
{
	expiring = false;
}

void
runs_expire_more(void)
{
	static const struct op_type type = { THREAD_WRITER, expire_run, .done = expire_done };

	if (expiring || atomic_load(&backlog_before) == 0)
		return;
	expiring = true;
	op_post_new(&type, NULL);
}
