#include "supervisord/alert/schedule_events.h"

#include <inttypes.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "supervisord/alert/events.h"
#include "supervisord/alert/job_events.h"
#include "supervisord/alert/problems.h"
#include "supervisord/alert/subscriptions.h"

/* A duration is unusual if it is this many times off the median, and by at least this much. */
#define UNUSUAL_FACTOR 5
#define UNUSUAL_BY (10 * SECOND)
#define HISTORY_MIN 5
#define HISTORY_MAX 20

static const char *
topic_of(struct db *db, const char *schedule)
{
	return db_printf(db, "schedule %s", schedule);
}

static void
describe_last_run(struct db *db, notice_t *n, const char *schedule)
{
	g_autoptr(json_t) run = db_row(db, "run_last", ARGS(TEXT(schedule)));
	const struct job *job = job_read(db, get_int(run, "job_id", 0));

	if (!job) {
		notice_add_cause(n, "No run of it is on record.");
		return;
	}
	notice_add_cause(n, "Its last run, job %" PRId64 ", is %s%s%s", job->id,
	    job_state_names[job->state], job->error ? ": " : ".", job->error ? job->error : "");
	set_int(n->details, "job_id", job->id);
	set_int(n->details, "attempt", job->attempt);
	if (!state_is_final(job->state))
		notice_add_advice(n, "To see what holds it up", "why %" PRId64, job->id);
}

void
alert_schedule_late(
    struct db *db, const char *schedule, int64_t no_success_for, int64_t expect_success)
{
	if (!subscriptions_exist(db))
		return;

	g_autofree char *word = text_shell_word(schedule);
	g_autoptr(notice_t) n = notice_new(
	    EVENT_SCHEDULE_LATE, topic_of(db, schedule), NULL, "schedule %s is late", schedule);
	const char *dashes = *schedule == '-' ? "-- " : "";

	set_str(n->details, "schedule", schedule);
	set_int(n->details, "expect_success_ms", expect_success);
	notice_add_cause(n, "It has had no success for %s, and expects one every %s.",
	    duration_text(no_success_for / SECOND * SECOND).s, duration_text(expect_success).s);
	notice_add_advice(n, "For its history", "schedule runs %s%s", dashes, word);
	notice_add_advice(n, "To run it now", "schedule run %s%s", dashes, word);
	describe_last_run(db, n, schedule);
	problem_open(db, ALL_NODES, n, ANNOUNCE_IF_NEW);
}

static void
end_lateness(struct db *db, const char *schedule, const char *how)
{
	g_autoptr(notice_t) n = notice_new_recovery(
	    EVENT_SCHEDULE_LATE, topic_of(db, schedule), "schedule %s %s", schedule, how);

	set_str(n->details, "schedule", schedule);
	problem_close(db, ALL_NODES, n);
}

static int
by_value(const void *a, const void *b)
{
	int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;

	return (x > y) - (x < y);
}

static int64_t
median_of(GArray *values)
{
	g_array_sort(values, by_value);
	return (g_array_index(values, int64_t, (values->len - 1) / 2) +
		   g_array_index(values, int64_t, values->len / 2)) /
	    2;
}

static void
check_duration(struct db *db, const struct job *job)
{
	g_autoptr(GArray) history = db_ids(
	    db, "recent_durations", ARGS(TEXT(job->schedule), INT(job->id), INT(HISTORY_MAX)));

	if (history->len < HISTORY_MIN)
		return;

	int64_t median = median_of(history);
	int64_t took =
	    db_int(db, "attempt_duration", ARGS(INT(job->id), INT(job->attempt)), median);

	if (ABS(took - median) < UNUSUAL_BY ||
	    (took * UNUSUAL_FACTOR >= median && took <= median * UNUSUAL_FACTOR))
		return;

	g_autoptr(notice_t) n = job_notice_new(EVENT_UNUSUAL_DURATION, job,
	    took < median ? "was unusually quick" : "was unusually slow");

	set_int(n->details, "duration_ms", took);
	set_int(n->details, "median_ms", median);
	notice_add_cause(n, "It succeeded in %s. The median of its last %u successes is %s.",
	    duration_text(took).s, history->len, duration_text(median).s);
	notice_add_advice(n, "To see what it did", "logs %" PRId64, job->id);
	event_record(db, n);
}

void
alert_schedule_succeeded(struct db *db, const struct job *job)
{
	if (!subscriptions_exist(db))
		return;
	end_lateness(db, job->schedule, "has succeeded");
	check_duration(db, job);
}

void
alert_schedule_removed(struct db *db, const char *schedule)
{
	if (subscriptions_exist(db))
		end_lateness(db, schedule, "was removed");
}
