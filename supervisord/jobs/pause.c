#include "supervisord/jobs/pause.h"

#include "supervisord/jobs/limits.h"

#define PAGE 100
#define BUSY_RETRY 100

struct pause
pause_read(struct db *db, const char *queue)
{
	g_autoptr(json_t) row = db_row(db, "pause_read", ARGS(TEXT(queue)));
	const char *message = get_str(row, "paused_why");

	return (struct pause){ get_int(row, "paused_until", 0),
		message ? db_printf(db, "%s", message) : NULL };
}

void
pause_write(struct db *db, const char *queue, struct pause pause)
{
	db_send(db, "pause_write",
	    ARGS(TEXT(queue), INT_IF(pause.until, pause.until), TEXT(pause.message)));
	if (pause.until)
		db->news |= NEWS_HOUSEKEEPING;
}

/*
 * The row's lock is enough, since no claim can be wrong for having missed a resume.  All hosts come
 * here at the same moment, and would block each other in limits_read_for_update().
 */
static void
end_pause(struct db *db, const char *queue)
{
	struct queue_limits limits = limits_read(db, queue);

	if (limits.paused)
		audit_add(db->audit, AUDIT_JOBS, "queue_changed", NULL,
		    A_FIELDS(A_STR("queue", queue), A_BOOL("paused", false),
			A_INT_IF(limits.max_running, "max_running", limits.max_running),
			A_STR("rate", limits.rate)));
	limits.paused = false;
	limits_write(db, &limits);
	pause_write(db, queue, (struct pause){ 0 });
}

int64_t
pauses_end_due(struct db *db)
{
	int64_t due =
	    db->no_queue_limits ? INT64_MAX : db_int(db, "pause_next_end", NULL, INT64_MAX);

	if (due > db->now)
		return due == INT64_MAX ? INT64_MAX : due - db->now;

	g_autoptr(json_t) rows = db_rows(db, "pauses_due", ARGS(INT(db->now), INT(PAGE)));

	for (size_t i = 0; i < json_array_size(rows); i++)
		end_pause(db, get_str(json_array_get(rows, i), "name"));
	return json_array_size(rows) > 0 ? 0 : BUSY_RETRY;
}
