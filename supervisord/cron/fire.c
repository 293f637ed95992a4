#include "supervisord/cron/fire.h"

#include <inttypes.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "supervisord/alert/schedule_events.h"
#include "supervisord/config/schedule.h"
#include "supervisord/cron/runs.h"
#include "supervisord/cron/view.h"
#include "supervisord/jobs/lock_path.h"
#include "supervisord/jobs/on_failure.h"
#include "supervisord/jobs/submit.h"

#define CATCH_UP_MAX 100

/*
 * A tick counts as missed if it is found more than LATE_MAX late, or if it fell more than
 * RESTART_GAP before this supervisor started.
 */
#define LATE_MAX MINUTE
#define RESTART_GAP SECOND

#define BUSY_RETRY_MS 200
#define UNREADABLE_RETRY (10 * SECOND)

/* The unfinished jobs that have a schedule's name. */
struct unfinished {
	int count; /* up to 2 */

	/* Of the first of them, which is one that has started if any has. */
	int64_t id;
	enum job_state state;
	bool started;
};

static void
count_unfinished(const struct cell *column, void *arg)
{
	struct unfinished *jobs = arg;

	if (jobs->count++ > 0)
		return;
	jobs->id = column[0].n;
	jobs->state = text_index(job_state_names, column[1].p);
	jobs->started = column[2].n > 0;
}

/* Whether --overlap forbids a new job now.  If it does, *jobs tells which job is in the way. */
static bool
would_overlap(struct db *db, const schedule_t *s, struct unfinished *jobs)
{
	*jobs = (struct unfinished){ 0 };
	if (s->overlap == OVERLAP_ALLOW)
		return false;
	db_each(db, "unfinished_by_name", ARGS(TEXT(s->name)), count_unfinished, jobs);
	/* --overlap queue lets one job wait behind one that has started. */
	if (s->overlap == OVERLAP_QUEUE && jobs->count == 1 && jobs->started)
		return false;
	return jobs->count > 0;
}

/* Prepares the job of one tick.  Clear a even after a failure. */
static bool
prepare_job(
    struct admission *a, const schedule_t *s, int64_t tick, const struct peer *who, GError **err)
{
	g_autoptr(json_t) spec = template_local_spec(&s->job);

	set_str(spec, "name", s->name);
	set_str(spec, "schedule", s->name);
	set_time(spec, "tick", tick);
	/* A boot cannot be put off as other ticks are, so its job is. */
	if (s->cron->kind == CRON_REBOOT && s->cron->delay > 0 && who == NULL)
		set_int(spec, "delay_ms",
		    MIN(get_int(spec, "delay_ms", 0) + s->cron->delay, DURATION_MAX));
	if (s->has_declared_command)
		json_object_set_new(
		    spec, "file_task", value_printf(SCHEDULE_TASK_PREFIX "%s", s->name));
	if (!admission_init(a, spec, who, err))
		return false;
	if (s->overlap != OVERLAP_QUEUE || a->lock != NULL)
		return true;

	/* With --overlap queue, a lock is what makes a job wait for the one before it. */
	admission_clear(a);
	json_object_set_new(spec, "lock", value_printf("schedule:%s", s->name));
	set_str(spec, "on_conflict", "wait");
	return admission_init(a, spec, who, err);
}

/*
 * Submits the run's job, and sets run->job if that made a new one.  Returns false if the job is not
 * valid; otherwise a->row has the result.  Clear a in either case.
 */
static bool
submit_job(struct db *db, const schedule_t *s, struct run *run, struct admission *a,
    const struct peer *who, GError **err)
{
	if (!prepare_job(a, s, run->tick, who, err))
		return false;
	jobs_submit(db, &a, 1);
	if (a->row.result == ADMIT_OK)
		run->job = a->row.id;
	return true;
}

static const char *
reason_job_in_the_way(struct db *db, int64_t id, enum job_state state)
{
	return db_printf(db, "job %" PRId64 " was still %s", id, job_state_names[state]);
}

/* Sets run->job or run->reason.  Returns false, with nothing written, if it must be tried again. */
static bool
try_to_make_job(struct db *db, const schedule_t *s, struct run *run)
{
	struct unfinished other;
	struct admission a = { 0 };
	g_autoptr(GError) err = NULL;

	if (would_overlap(db, s, &other)) {
		run->reason = reason_job_in_the_way(db, other.id, other.state);
		return true;
	}

	bool valid = submit_job(db, s, run, &a, NULL, &err);
	bool busy = valid ? a.row.result == ADMIT_BUSY : lock_path_is_pending(err);

	if (valid && !busy && run->job == 0)
		admission_is_accepted(db, &a, &err); /* sets err if the job was refused */
	if (!busy && run->job == 0)
		run->reason = err == NULL ? reason_job_in_the_way(db, a.row.id, a.row.state) :
					    db_printf(db, "%s", err->message);
	admission_clear(&a);
	return !busy;
}

/* Records a run, with a new job or as skipped.  Returns false if it must be tried again. */
static bool
fire_once(struct db *db, schedule_t *s, const char *trigger, int64_t tick)
{
	struct run run = { trigger, tick };

	if (!try_to_make_job(db, s, &run))
		return false;
	if (run.job == 0) {
		run.skipped = 1;
		run.last_tick = tick;
	}
	s->skips = run.job == 0 ? s->skips + 1 : 0;
	runs_add(db, s->name, &run);
	return true;
}

static void
advance_past_tick(schedule_t *s, int64_t tick)
{
	int64_t next = cron_next(s->cron, tick);

	s->next_at = next != CRON_NEVER ? next : 0;
}

/* Skips the next count ticks.  One run stands for them all, since an outage can miss millions. */
static void
skip_ticks(struct db *db, schedule_t *s, int64_t count, const char *reason)
{
	struct run run = { "tick", s->next_at, 0, count, s->next_at, reason };

	if (count <= 0)
		return;
	cron_advance(s->cron, &run.last_tick, db->now, count - 1);
	if (!runs_have_tick(db, s->name, run.tick))
		runs_add(db, s->name, &run);
	advance_past_tick(s, run.last_tick);
}

static bool
tick_is_due(const struct db *db, const schedule_t *s)
{
	return s->next_at != 0 && s->next_at <= db->now;
}

/* Also sets *latest to the last of them. */
static int64_t
count_due_ticks(const struct db *db, const schedule_t *s, int64_t *latest)
{
	*latest = s->next_at;
	return tick_is_due(db, s) ? 1 + cron_advance(s->cron, latest, db->now, INT64_MAX) : 0;
}

void
skip_due_ticks(struct db *db, schedule_t *s, const char *reason)
{
	int64_t latest;

	ASSERT_WRITER_THREAD();
	skip_ticks(db, s, count_due_ticks(db, s, &latest), reason);
}

/* Skips all due ticks except the latest few, as many as --catch-up asks for. */
static void
skip_missed_ticks(struct db *db, schedule_t *s, int64_t up_since)
{
	int64_t latest, due = count_due_ticks(db, s, &latest);
	int64_t wanted = s->catch_up == CATCH_UP_ALL ? CATCH_UP_MAX : 1;

	if (s->catch_up == CATCH_UP_NONE &&
	    latest < MAX(db->now - LATE_MAX, up_since - RESTART_GAP))
		wanted = 0;
	if (due <= wanted)
		return;
	s->skips += due - wanted;
	skip_ticks(db, s, due - wanted,
	    s->catch_up == CATCH_UP_ALL ?
		"missed, and only the last " G_STRINGIFY(CATCH_UP_MAX) " are caught up" :
		db_printf(db, "missed, with --catch-up %s", catch_up_names[s->catch_up]));
}

static void
fire_due_ticks(struct db *db, schedule_t *s, int64_t up_since)
{
	skip_missed_ticks(db, s, up_since);
	while (tick_is_due(db, s)) {
		/* After the clock has gone back, a tick may be in the runs already. */
		if (!runs_have_tick(db, s->name, s->next_at) &&
		    !fire_once(db, s, "tick", s->next_at)) {
			s->not_before = db->now + BUSY_RETRY_MS;
			return;
		}
		advance_past_tick(s, s->next_at);
	}
}

/* Reports that the schedule has gone too long without a success. */
static void
raise_alarm(struct db *db, const schedule_t *s)
{
	g_autofree char *task = template_on_failure(&s->job);
	const char *message = db_printf(db, "schedule %s has had no success for %s", s->name,
	    duration_text((db->now - schedule_no_success_since(s)) / SECOND * SECOND).s);

	audit_add(db->audit, AUDIT_SUPERVISOR, "health_error", NULL,
	    A_FIELDS(A_STR("schedule", s->name), A_STR("message", message)));
	if (task == NULL)
		return;

	json_t *params = schedule_to_json(db, s);

	set_str(params, "error", message);
	submit_on_failure(db, task, params);
}

/*
 * Raises the alarm once for each period without a success, and sets when to check next.  A success
 * does not update the schedule's row, so that storing a result never waits for a tick's lock.
 * alarm_at is therefore only the earliest time at which the alarm can be due.
 */
static void
check_expect_success(struct db *db, schedule_t *s)
{
	int64_t since = schedule_no_success_since(s);

	if (schedule_is_overdue(s, db->now)) {
		if (s->alarmed_for != since)
			raise_alarm(db, s);
		alert_schedule_late(db, s->name, db->now - since, s->expect_success);
		s->alarmed_for = since;
		since = db->now;
	}
	s->alarm_at = s->expect_success != 0 ? MIN(since, db->now) + s->expect_success : 0;
}

void
fire_due(struct db *db, schedule_t *s, int64_t up_since)
{
	ASSERT_WRITER_THREAD();
	/* If it is unreadable its ticks stay due, for after a fix or for a host with its zone. */
	if (s->error != NULL)
		s->not_before = db->now + UNREADABLE_RETRY;
	else if (s->is_declared && schedule_local_task(db, s) == NULL)
		s->not_before =
		    db->now + BUSY_RETRY_MS; /* its ticks wait for a host that declares it */
	else if (!s->paused)
		fire_due_ticks(db, s, up_since);
	check_expect_success(db, s);
	schedule_save(db, s);
}

void
fire_boot(struct db *db, schedule_t *s, const char *boot_id)
{
	ASSERT_WRITER_THREAD();
	if (s->error != NULL || (s->is_declared && schedule_local_task(db, s) == NULL))
		return;
	if (s->paused)
		runs_add(db, s->name,
		    &(struct run){ "reboot", db->now, 0, 1, db->now, "it was paused" });
	else if (!fire_once(db, s, "reboot", db->now))
		db_retry_later(db);
	schedule_set_boot_id(s, boot_id);
	schedule_save(db, s);
}

json_t *
fire_by_hand(struct db *db, const schedule_t *s, const struct peer *who, GError **err)
{
	struct run run = { "manual", db->now };
	struct unfinished other;
	struct admission a = { 0 };
	json_t *answer = NULL;

	ASSERT_WRITER_THREAD();
	if (would_overlap(db, s, &other))
		return json_pack("{sI ss sb sb}", "id", (json_int_t)other.id, "state",
		    job_state_names[other.state], "coalesced", true, "duplicate", false);

	bool valid = submit_job(db, s, &run, &a, who, err);

	if (valid ? a.row.result == ADMIT_BUSY : lock_path_is_pending(*err))
		db_retry_later(db);
	else if (valid)
		answer = admission_answer(db, &a, err);
	admission_clear(&a);
	if (run.job != 0)
		runs_add(db, s->name, &run);
	return answer;
}
