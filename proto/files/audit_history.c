#include "proto/files/audit_history.h"

#include "lib/base/clock.h"
#include "proto/files/auditlog.h"

/* A worker crashed if it could not be started, or exited when that was not expected. */
static bool
is_crash(const json_t *event)
{
	if (str_is(event, "event", "worker_spawn_failed"))
		return true;
	return str_is(event, "event", "worker_exited") && !get_bool(event, "expected") &&
	    (get_int(event, "code", 0) != 0 || json_object_get(event, "expected") ||
		get_int(event, "signal", 0) != 0);
}

static void
read_since(const char *dir, int64_t since, struct audit_history *h)
{
	struct auditlog *log =
	    auditlog_open(&(struct auditlog_query){ dir, auditlog_streams[0], since });
	int64_t yesterday = wall_now() - DAY, time;

	g_array_set_size(h->crashes, 0);
	for (json_t *event; (event = auditlog_next(log)); json_decref(event)) {
		time_parse(get_str(event, "ts"), &time, NULL);
		if (str_is(event, "event", "started")) {
			h->last_start = time;
			h->store = g_intern_string(get_str(event, "store"));
			h->gave_up = false;
		}
		h->gave_up |= str_is(event, "event", "max_crashes_exceeded");
		if (time > yesterday && is_crash(event))
			g_array_append_val(h->crashes, time);
	}
	auditlog_close(log);
}

GArray *
audit_history_crashes(const char *dir)
{
	struct audit_history h = { .crashes = g_array_new(false, false, sizeof(int64_t)) };

	read_since(dir, wall_now() - DAY, &h);
	return h.crashes;
}

struct audit_history
audit_history_read(const char *dir)
{
	struct audit_history h = { .crashes = g_array_new(false, false, sizeof(int64_t)) };

	read_since(dir, wall_now() - DAY, &h);
	if (!h.last_start)
		read_since(dir, 0, &h);
	return h;
}
