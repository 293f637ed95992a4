/* schedule.get, schedule.list and schedule.runs: the methods that read schedules. */
#include "proto/scan.h"
#include "proto/schedule.h"
#include "supervisord/cron/schedule.h"
#include "supervisord/cron/view.h"
#include "supervisord/methods/schedule.h"
#include "supervisord/store/cell.h"
#include "supervisord/store/op.h"
#include "supervisord/store/store.h"

#define PAGE 200
#define PAGE_BYTES (MESSAGE_MAX / 8)

static void
get_run(struct db *db, struct op *op)
{
	g_autoptr(schedule_t) s = schedule_read(db, get_str(op->req->args, "name"), &op->error);

	if (s != NULL)
		op->result = schedule_to_json(db, s);
}

void
method_schedule_get(struct request *req)
{
	static const struct op_type type = { THREAD_READER, get_run };

	op_post_new(&type, req);
}

static void
add_runs(struct db *db, json_t *schedule, int64_t count)
{
	g_autoptr(json_t) page =
	    count ? runs_page(db, get_str(schedule, "name"), INT64_MAX, count) : NULL;

	if (page != NULL)
		json_object_set(schedule, "runs", json_object_get(page, "runs"));
}

/* A page ends after PAGE schedules or PAGE_BYTES, but always holds at least one. */
static void
list_run(struct db *db, struct op *op)
{
	const char *cursor = get_str(op->req->args, "cursor");
	g_autoptr(json_t) names =
	    db_rows(db, "schedule_names", ARGS(TEXT(cursor != NULL ? cursor : ""), INT(PAGE)));
	json_t *list = json_array();
	size_t i, bytes = 0;

	for (i = 0; i < json_array_size(names) && bytes < PAGE_BYTES; i++) {
		cursor = get_str(json_array_get(names, i), "name");

		g_autoptr(schedule_t) s = schedule_read(db, cursor, NULL);

		if (s == NULL)
			continue;

		json_t *shown = schedule_to_json(db, s);

		add_runs(db, shown, get_int(op->req->args, "runs", 0));
		bytes += value_weigh(shown).bytes;
		if (bytes > PAGE_BYTES && json_array_size(list) > 0) {
			cursor = get_str(json_array_get(names, i - 1), "name");
			json_decref(shown);
		} else {
			json_array_append_new(list, shown);
		}
	}
	op->result = json_pack("{so so}", "schedules", list, "next",
	    value_str(i == PAGE || bytes >= PAGE_BYTES ? cursor : NULL));
}

void
method_schedule_list(struct request *req)
{
	static const struct op_type type = { THREAD_READER, list_run };

	op_post_new(&type, req);
}

static void
runs_run(struct db *db, struct op *op)
{
	const json_t *args = op->req->args;
	const char *name = get_str(args, "name");
	int64_t limit = get_int(args, "limit", 0);
	g_autoptr(json_t) page = runs_page(
	    db, name, get_int(args, "cursor", INT64_MAX), limit == 0 ? PAGE : MIN(limit, PAGE));
	/* The runs outlive a schedule that was taken out of a file. */
	g_autoptr(schedule_t) s = json_array_size(json_object_get(page, "runs")) == 0 ?
	    schedule_read(db, name, &op->error) :
	    NULL;

	if (op->error == NULL)
		op->result = g_steal_pointer(&page);
}

void
method_schedule_runs(struct request *req)
{
	static const struct op_type type = { THREAD_READER, runs_run };

	fields_fill(schedule_runs_fields, req->args);
	op_post_new(&type, req);
}
