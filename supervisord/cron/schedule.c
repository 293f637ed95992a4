#include "supervisord/cron/schedule.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/text.h"
#include "proto/job.h"
#include "supervisord/cron/runs.h"
#include "supervisord/cron/template.h"
#include "supervisord/jobs/local_host.h"

static const char *
text_of(const schedule_t *s, const char *column)
{
	const char *text = get_str(s->row, column);

	return text != NULL ? text : "";
}

static bool
read_definition(schedule_t *s, GError **err)
{
	int overlap = text_index(overlap_names, text_of(s, "overlap"));
	int catch_up = text_index(catch_up_names, text_of(s, "catch_up"));

	if (overlap < 0 || catch_up < 0)
		return fail(err, ERR_INVALID, "unknown %s policy \"%s\"",
		    overlap < 0 ? "overlap" : "catch-up",
		    text_of(s, overlap < 0 ? "overlap" : "catch_up"));
	s->overlap = (enum overlap)overlap;
	s->catch_up = (enum catch_up)catch_up;
	s->template = template_decode(text_of(s, "job"), text_of(s, "task_defaults"), err);
	if (s->template != NULL)
		s->cron = cron_parse(text_of(s, "expr"), text_of(s, "tz"), err);
	if (s->cron == NULL)
		return false;
	return s->next_at > 0 || s->cron->kind == CRON_REBOOT ||
	    fail(err, ERR_INVALID, "it has no next tick");
}

schedule_t *
schedule_from_row(struct db *db, json_t *row)
{
	schedule_t *s = g_new(schedule_t, 1);
	g_autoptr(GError) err = NULL;

	*s = (schedule_t){
		.row = json_incref(row),
		.name = get_str(row, "name"),
		.boot_id = get_str(row, "boot_id"),
		.expect_success = CLAMP(get_int(row, "expect_success", 0), 0, DURATION_MAX),
		.last_success_at = get_int(row, "last_success_at", 0),
		.paused = get_int(row, "paused", 0) != 0,
		.next_at = get_int(row, "next_at", 0),
		.skips = get_int(row, "skips", 0),
		.watched_from = get_int(row, "watched_from", 0),
		.alarm_at = get_int(row, "alarm_at", 0),
		.alarmed_for = get_int(row, "alarmed_for", 0),
	};
	if (!read_definition(s, &err))
		s->error = g_strdup(err->message);
	else /* GLib reads a zone's file again unless someone still holds it */
		db_keep(db, g_time_zone_ref(s->cron->zone), (GDestroyNotify)g_time_zone_unref);
	return s;
}

void
schedule_free(schedule_t *s)
{
	json_decref(s->row);
	json_decref(s->template);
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
schedule_take(struct db *db, const char *name, GError **err)
{
	bool locked = db_int(db, "schedule_lock", ARGS(TEXT(name)), 0) != 0;
	schedule_t *s = schedule_read(db, name, err);

	if (s != NULL && !locked)
		db_retry_later(db);
	return s;
}

/* When a supervisor should next look at it, or 0 for never. */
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
	int64_t due = due_at(s);

	db_exec(db, "schedule_save",
	    ARGS(TEXT(s->name), INT(s->paused), INT(s->next_at), INT(s->skips),
		INT(s->watched_from), INT(s->alarm_at), INT(s->alarmed_for), TEXT(s->boot_id),
		INT_IF(due != 0, due)));
}

void
schedule_delete(struct db *db, const char *name, const struct peer *who)
{
	db_exec(db, "schedule_delete", ARGS(TEXT(name)));
	db_exec(db, "runs_delete", ARGS(TEXT(name)));
	schedule_changed(db, name, "removed", who);
}

void
schedule_changed(struct db *db, const char *name, const char *change, const struct peer *who)
{
	audit_add(db->audit, AUDIT_JOBS, "schedule_changed", who,
	    A_FIELDS(A_STR("schedule", name), A_STR("change", change)));
	db->news |= NEWS_SCHEDULES;
}

int64_t
schedule_dry_since(const schedule_t *s)
{
	return MAX(s->last_success_at, s->watched_from);
}

bool
schedule_is_overdue(const schedule_t *s, int64_t now)
{
	return s->expect_success != 0 && !s->paused &&
	    schedule_dry_since(s) <= now - s->expect_success;
}

int64_t
schedule_first_tick(const struct cron *cron, int64_t now)
{
	int64_t tick = cron_next(cron, now / SECOND * SECOND);

	return tick != CRON_NEVER ? tick : 0;
}

json_t *
schedule_to_json(struct db *db, const schedule_t *s)
{
	static const char *const columns[] = { "name", "expr", "tz", "overlap", "catch_up",
		"source", "boot_host" };
	json_t *out = json_object();

	for (size_t i = 0; i < G_N_ELEMENTS(columns); i++)
		set_str(out, columns[i], get_str(s->row, columns[i]));
	set_int(out, "expect_success_ms", s->expect_success);
	set_bool(out, "paused", s->paused);
	set_time(out, "next_at", s->paused || s->error != NULL ? 0 : s->next_at);
	set_time(out, "last_success_at", s->last_success_at);
	set_int(out, "skips", s->skips);
	set_str(out, "user", get_str(s->row, "set_by"));
	set_time(out, "set_at", get_int(s->row, "set_at", 0));
	set_str(out, "error", s->error);
	json_object_set_new(
	    out, "job", s->template != NULL ? job_redact(template_job(s->template)) : json_null());
	json_object_set_new(out, "last_run", runs_last(db, s->name));
	return out;
}
