#include <inttypes.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "supervisord/cron/fire.h"
#include "supervisord/cron/runs.h"
#include "supervisord/cron/template.h"

#define CATCH_UP_MAX 100
#define LATE_MAX MINUTE	   /* a tick that is found later than this was missed */
#define RESTART_GAP SECOND /* one that fell this shortly before a start was not */
#define BUSY_PAUSE 200
#define UNREADABLE_PAUSE (10 * SECOND)

/* The job that --overlap does not let a new one join, as {id, state}; or NULL. */
static json_t *
job_in_the_way(struct db *db, const schedule_t *s)
{
	if (s->overlap == OVERLAP_ALLOW)
		return NULL;

	g_autoptr(json_t) jobs = db_rows(db, "unfinished_by_name", ARGS(TEXT(s->name)));
	json_t *first = json_array_get(jobs, 0);

	if (s->overlap == OVERLAP_QUEUE && json_array_size(jobs) == 1 &&
	    get_int(first, "attempt", 0) > 0)
		return NULL;
	return json_incref(first);
}

/*
 * Submits the run's job, and sets run->job if there is a new one.  Returns submit's answer, or NULL
 * with an error; or NULL with none, having written nothing, if it must be tried again.
 */
static json_t *
submit(struct db *db, const schedule_t *s, struct run *run, const struct peer *who, GError **err)
{
	json_t *other = job_in_the_way(db, s), *answer = NULL;
	struct admission a = { 0 }, *list = &a;

	if (other != NULL) {
		json_object_del(other, "attempt");
		set_bool(other, "coalesced", true);
		set_bool(other, "duplicate", false);
		return other;
	}
	if (template_admission(&a, s, run->tick, who, err)) {
		admit(db, &list, 1);
		if (a.row.result == ADMIT_OK)
			run->job = a.row.id;
		if (a.row.result != ADMIT_BUSY)
			answer = admission_answer(db, &a, err);
	}
	admission_clear(&a);
	return answer;
}

/* Makes a job, or records why not.  False if it must be tried again. */
static bool
fire(struct db *db, schedule_t *s, const char *trigger, int64_t tick)
{
	struct run run = { trigger, tick };
	g_autoptr(GError) err = NULL;
	g_autoptr(json_t) answer = submit(db, s, &run, NULL, &err);

	if (answer == NULL && err == NULL)
		return false;
	if (run.job == 0) {
		run.skipped = 1;
		run.last_tick = tick;
		run.reason = err != NULL ? db_printf(db, "%s", err->message) :
					   db_printf(db, "job %" PRId64 " was still %s",
					       get_int(answer, "id", 0), get_str(answer, "state"));
	}
	s->skips = run.job == 0 ? s->skips + 1 : 0;
	runs_add(db, s->name, &run);
	return true;
}

static void
move_past(schedule_t *s, int64_t tick)
{
	int64_t next = cron_next(s->cron, tick);

	s->next_at = next != CRON_NEVER ? next : 0;
}

/* One entry stands for them all: an outage can miss millions. */
static void
skip(struct db *db, schedule_t *s, int64_t count, const char *reason)
{
	struct run run = { "tick", s->next_at, 0, count, s->next_at, reason };

	if (count <= 0)
		return;
	cron_advance(s->cron, &run.last_tick, db->now, count - 1);
	if (!runs_have(db, s->name, run.tick))
		runs_add(db, s->name, &run);
	move_past(s, run.last_tick);
}

static bool
tick_is_due(const struct db *db, const schedule_t *s)
{
	return s->next_at != 0 && s->next_at <= db->now;
}

static int64_t
count_due(const struct db *db, const schedule_t *s, int64_t *latest)
{
	*latest = s->next_at;
	return tick_is_due(db, s) ? 1 + cron_advance(s->cron, latest, db->now, INT64_MAX) : 0;
}

void
fire_pass_over(struct db *db, schedule_t *s, const char *reason)
{
	int64_t latest;

	skip(db, s, count_due(db, s, &latest), reason);
}

/* Leaves due only the ticks that --catch-up wants, which are the latest. */
static void
skip_missed(struct db *db, schedule_t *s, int64_t up_since)
{
	int64_t latest, due = count_due(db, s, &latest);
	int64_t wanted = s->catch_up == CATCH_UP_ALL ? CATCH_UP_MAX : 1;

	if (s->catch_up == CATCH_UP_NONE &&
	    latest < MAX(db->now - LATE_MAX, up_since - RESTART_GAP))
		wanted = 0;
	if (due <= wanted)
		return;
	s->skips += due - wanted;
	skip(db, s, due - wanted,
	    s->catch_up == CATCH_UP_ALL ?
		"missed, and only the last " G_STRINGIFY(CATCH_UP_MAX) " are caught up" :
		db_printf(db, "missed, with --catch-up %s", catch_up_names[s->catch_up]));
}

static void
fire_ticks(struct db *db, schedule_t *s, int64_t up_since)
{
	skip_missed(db, s, up_since);
	while (tick_is_due(db, s)) {
		/* A schedule that is set again after the clock went back meets its old ticks. */
		if (!runs_have(db, s->name, s->next_at) && !fire(db, s, "tick", s->next_at)) {
			s->not_before = db->now + BUSY_PAUSE;
			return;
		}
		move_past(s, s->next_at);
	}
}

static void
raise_alarm(struct db *db, const schedule_t *s)
{
	g_autofree char *task = template_on_failure(s->template);
	const char *message = db_printf(db, "schedule %s has had no success for %s", s->name,
	    duration_text((db->now - schedule_dry_since(s)) / SECOND * SECOND).s);

	audit_add(db->audit, AUDIT_SUPERVISOR, "health_error", NULL,
	    A_FIELDS(A_STR("schedule", s->name), A_STR("message", message)));
	if (task == NULL)
		return;

	json_t *params = schedule_to_json(db, s);

	set_str(params, "error", message);
	submit_on_failure(db, task, params);
}

/* A success does not touch the schedule's row, so that no result ever waits for a tick. */
static void
watch(struct db *db, schedule_t *s)
{
	int64_t since = schedule_dry_since(s);

	if (schedule_is_overdue(s, db->now)) {
		if (s->alarmed_for != since)
			raise_alarm(db, s);
		s->alarmed_for = since;
		since = db->now;
	}
	s->alarm_at = s->expect_success != 0 ? MIN(since, db->now) + s->expect_success : 0;
}

void
fire_due(struct db *db, schedule_t *s, int64_t up_since)
{
	/* Its ticks stay due, for when it is mended, or for a host that has its zone. */
	if (s->error != NULL)
		s->not_before = db->now + UNREADABLE_PAUSE;
	else if (!s->paused)
		fire_ticks(db, s, up_since);
	watch(db, s);
	schedule_save(db, s);
}

void
fire_boot(struct db *db, schedule_t *s, const char *boot_id)
{
	if (s->error != NULL)
		return;
	if (s->paused)
		runs_add(db, s->name,
		    &(struct run){ "reboot", db->now, 0, 1, db->now, "it was paused" });
	else if (!fire(db, s, "reboot", db->now))
		db_retry_later(db);
	s->boot_id = boot_id;
	schedule_save(db, s);
}

json_t *
fire_by_hand(struct db *db, const schedule_t *s, const struct peer *who, GError **err)
{
	struct run run = { "manual", db->now };
	json_t *answer = submit(db, s, &run, who, err);

	if (answer == NULL && *err == NULL)
		db_retry_later(db);
	if (run.job != 0)
		runs_add(db, s->name, &run);
	return answer;
}
