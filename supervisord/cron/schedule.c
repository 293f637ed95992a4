#include "supervisord/cron/schedule.h"
#include "supervisord/alert/schedule_events.h"

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/text.h"
#include "supervisord/config/schedule.h"
#include "supervisord/jobs/local_host.h"

static const char *
or_empty(const char *text)
{
	return text != NULL ? text : "";
}

/* This can fail if the row was edited by hand, or if this host lacks the schedule's zone. */
static bool
parse_definition(schedule_t *s, const json_t *row, GError **err)
{
	int overlap = text_index(overlap_names, or_empty(s->overlap_name));
	int catch_up = text_index(catch_up_names, or_empty(s->catch_up_name));

	if (overlap < 0 || catch_up < 0) {
		fail(err, ERR_INVALID, "unknown %s policy \"%s\"",
		    overlap < 0 ? "overlap" : "catch-up",
		    or_empty(overlap < 0 ? s->overlap_name : s->catch_up_name));
		return false;
	}
	s->overlap = (enum overlap)overlap;
	s->catch_up = (enum catch_up)catch_up;
	if (!template_decode(&s->job, or_empty(get_str(row, "job")),
		or_empty(get_str(row, "task_defaults")), err))
		return false;
	s->cron = cron_parse_for(s->name, or_empty(s->expr), or_empty(s->tz), err);
	if (s->cron == NULL)
		return false;
	cron_set_jitter(s->cron, s->name, s->job.jitter);
	return s->next_at > 0 || s->cron->kind == CRON_REBOOT ||
	    fail(err, ERR_INVALID, "it has no next tick");
}

schedule_t *
schedule_from_row(struct db *db, const json_t *row)
{
	schedule_t *s = g_new(schedule_t, 1);
	g_autoptr(GError) err = NULL;

	*s = (schedule_t){
		.name = g_strdup(get_str(row, "name")),
		.expr = g_strdup(get_str(row, "expr")),
		.tz = g_strdup(get_str(row, "tz")),
		.overlap_name = g_strdup(get_str(row, "overlap")),
		.catch_up_name = g_strdup(get_str(row, "catch_up")),
		.source = g_strdup(get_str(row, "source")),
		.boot_host = g_strdup(get_str(row, "boot_host")),
		.boot_id = g_strdup(get_str(row, "boot_id")),
		.set_by = g_strdup(get_str(row, "set_by")),
		.is_declared = get_int(row, "declared_command", -1) >= 0,
		.has_declared_command = get_int(row, "declared_command", 0) > 0,
		.set_at = get_int(row, "set_at", 0),
		.expect_success = CLAMP(get_int(row, "expect_success", 0), 0, DURATION_MAX),
		.last_success_at = get_int(row, "last_success_at", 0),
		.paused = get_int(row, "paused", 0) != 0,
		.next_at = get_int(row, "next_at", 0),
		.skips = get_int(row, "skips", 0),
		.watched_from = get_int(row, "watched_from", 0),
		.alarm_at = get_int(row, "alarm_at", 0),
		.alarmed_for = get_int(row, "alarmed_for", 0),
	};
	if (!parse_definition(s, row, &err))
		s->error = g_strdup(err->message);
	else /* Hold the zone, or GLib would read its file again for the next schedule. */
		db_keep(db, g_time_zone_ref(s->cron->zone), (GDestroyNotify)g_time_zone_unref);
	return s;
}

void
schedule_free(schedule_t *s)
{
	g_free(s->name);
	g_free(s->expr);
	g_free(s->tz);
	g_free(s->overlap_name);
	g_free(s->catch_up_name);
	g_free(s->source);
	g_free(s->boot_host);
	g_free(s->boot_id);
	g_free(s->set_by);
	template_clear(&s->job);
	cron_free(s->cron);
	g_free(s->error);
	g_free(s);
}

schedule_t *
schedule_read(struct db *db, const char *name, GError **err)
{
	g_autoptr(json_t) row = db_row(db, "schedule_read", ARGS(TEXT(name)));
	g_autoptr(local_host_t) local = local_host_ref();

	if (row != NULL)
		return schedule_from_row(db, row);
	fail(err, ERR_NOT_FOUND, "there is no schedule \"%s\"; see: %s schedule list", name,
	    local->ctl);
	return NULL;
}

schedule_t *
schedule_read_for_update(struct db *db, const char *name, GError **err)
{
	ASSERT_WRITER_THREAD();

	bool locked = db_int(db, "schedule_lock", ARGS(TEXT(name)), 0) != 0;
	schedule_t *s = schedule_read(db, name, err);

	if (s != NULL && !locked)
		db_retry_later(db);
	return s;
}

const json_t *
schedule_local_task(struct db *db, const schedule_t *s)
{
	return json_object_get(
	    local_host_for(db)->tasks, db_printf(db, SCHEDULE_TASK_PREFIX "%s", s->name));
}

bool
schedule_check_readable(const schedule_t *s, GError **err)
{
	return s->error == NULL ||
	    fail(err, ERR_WRONG_STATE,
		"schedule %s cannot be read (%s); set it again, or remove it", s->name, s->error);
}

void
schedule_set_boot_id(schedule_t *s, const char *boot_id)
{
	g_free(s->boot_id);
	s->boot_id = g_strdup(boot_id);
}

/* When a supervisor should next look at the schedule, for a tick or an alarm; 0 for never. */
static int64_t
due_at(const schedule_t *s)
{
	int64_t due = s->next_at;

	if (s->alarm_at != 0 && (due == 0 || s->alarm_at < due))
		due = s->alarm_at;
	return s->paused ? 0 : MAX(due, s->not_before);
}

void
schedule_save(struct db *db, const schedule_t *s)
{
	ASSERT_WRITER_THREAD();

	int64_t due = due_at(s);

	db_exec(db, "schedule_save",
	    ARGS(TEXT(s->name), INT(s->paused), INT(s->next_at), INT(s->skips),
		INT(s->watched_from), INT(s->alarm_at), INT(s->alarmed_for), TEXT(s->boot_id),
		INT_IF(due != 0, due)));
}

void
schedule_delete_keeping_runs(struct db *db, const char *name, const struct peer *who)
{
	ASSERT_WRITER_THREAD();
	db_exec(db, "schedule_delete", ARGS(TEXT(name)));
	alert_schedule_removed(db, name);
	schedule_changed(db, name, "removed", who);
}

void
schedule_delete(struct db *db, const char *name, const struct peer *who)
{
	schedule_delete_keeping_runs(db, name, who);
	db_exec(db, "runs_delete", ARGS(TEXT(name)));
}

void
schedule_changed(struct db *db, const char *name, const char *change, const struct peer *who)
{
	audit_add(db->audit, AUDIT_JOBS, "schedule_changed", who,
	    A_FIELDS(A_STR("schedule", name), A_STR("change", change)));
	db->news |= NEWS_SCHEDULES;
}

int64_t
schedule_no_success_since(const schedule_t *s)
{
	return MAX(s->last_success_at, s->watched_from);
}

bool
schedule_is_overdue(const schedule_t *s, int64_t now)
{
	return s->expect_success != 0 && !s->paused &&
	    schedule_no_success_since(s) <= now - s->expect_success;
}

int64_t
schedule_first_tick(const struct cron *cron, int64_t now)
{
	int64_t tick = cron_first(cron, now / SECOND * SECOND);

	return tick != CRON_NEVER ? tick : 0;
}
