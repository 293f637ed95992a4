/*
 * The events of one kind for one alert are a stream.  After a calm, its first event goes out alone
 * and at once.  Each message is followed by a pause, and the next has all that came meanwhile.  The
 * pause starts at the alert's "gather" and grows while the stream keeps busy, so that a flood costs
 * a handful of messages, and a job that fails every minute does not cost one a minute.
 */
#include "supervisord/alert/gather.h"

#include <inttypes.h>

#include "lib/base/text.h"
#include "supervisord/alert/job_events.h"
#include "supervisord/alert/notice.h"

#define EVENTS_MAX 50000 /* in one summary */
#define TOPICS_SHOWN 10

/* These two are in multiples of "gather". */
#define PAUSE_MAX 30
#define CALM 6 /* with nothing to tell for this long after a pause, the stream starts afresh */

/* The pause triples whenever the streak has grown by this.  A message adds 1, a summary all. */
#define STREAK_STEP 3

static const struct summary_words {
	const char *what, *purpose, *command;
	bool counts_topics; /* one service, say, is down however many events tell of it */
} summary_words[ALERT_EVENTS] = {
	[EVENT_JOB_DEAD] = { "jobs are dead", "To list them", "list --state dead" },
	[EVENT_SCHEDULE_LATE] = { "schedules are late", "To list them", "schedule list", true },
	[EVENT_SERVICE_DOWN] = { "services are down", "To see them", "status", true },
	[EVENT_UNHEALTHY] = { "checks fail", "To check again", "doctor", true },
	[EVENT_GATE_WAITING] = { "jobs want approval", "To list them", "list --state paused" },
	[EVENT_UNUSUAL_DURATION] = { "runs took an unusual time", "To list the schedules",
	    "schedule list" },
	[EVENT_RECOVERED] = { "problems have recovered", "To check again", "doctor", true },
};

struct topic {
	int64_t events;
	notice_t *latest;
};

struct topics {
	struct topic shown[TOPICS_SHOWN];
	int count;
	int64_t total;
};

/* The columns are the topic's number of events, the number of topics, and its last notice. */
static void
add_topic(const struct cell *column, void *arg)
{
	struct topics *t = arg;

	t->shown[t->count++] = (struct topic){ column[0].n, notice_decode(column[2].p) };
	t->total = column[1].n;
}

/* Only the largest topic has its output shown, to keep the summary short. */
static void
describe_topic(notice_t *summary, const struct topic *topic, json_t *list)
{
	const notice_t *n = topic->latest;
	json_t *entry = json_copy(n->details);

	g_string_append_printf(summary->cause, "%s%s", summary->cause->len ? "\n" : "", n->subject);
	if (topic->events > 1)
		g_string_append_printf(
		    summary->cause, ", and %" PRId64 " more like it", topic->events - 1);
	g_string_append_printf(summary->cause, "\n%s%s%s", n->cause->str,
	    json_array_size(list) == 0 ? n->output->str : "", n->advice->str);
	set_int(entry, "count", topic->events);
	set_str(entry, "subject", n->subject);
	json_array_append_new(list, entry);
}

static notice_t *
summarize(enum alert_event event, int64_t count, const struct topics *t)
{
	const struct summary_words *words = &summary_words[event];
	notice_t *summary = notice_new(event, "", get_str(t->shown[0].latest->details, "host"),
	    "%" PRId64 " more %s, the last", count, words->what);
	json_t *list = json_array();

	for (int i = 0; i < t->count; i++)
		describe_topic(summary, &t->shown[i], list);
	if (t->total > t->count)
		g_string_append_printf(summary->cause, "\nAnd %" PRId64 " other kind%s.\n",
		    t->total - t->count, plural(t->total - t->count));
	notice_add_advice(summary, words->purpose, "%s", words->command);
	set_int(summary->details, "count", count);
	json_object_set_new(summary->details, "groups", list);
	return summary;
}

static bool
make_message(struct db *db, enum alert_event event, const GArray *ids, struct alert_message *m)
{
	struct topics t = { 0 };

	db_each(db, "events_by_topic", ARGS(IDS(ids->data, ids->len), INT(TOPICS_SHOWN)), add_topic,
	    &t);
	if (t.count == 0)
		return false;
	job_notice_complete(db, t.shown[0].latest);

	int64_t count = summary_words[event].counts_topics ? t.total : ids->len;
	g_autoptr(notice_t) summary = count > 1 ? summarize(event, count, &t) : NULL;

	*m = notice_to_message(summary ? summary : t.shown[0].latest);
	for (int i = 0; i < t.count; i++)
		notice_free(t.shown[i].latest);
	return true;
}

static int64_t
pause_after(const struct alert *alert, int64_t streak)
{
	int64_t factor = 1;

	for (; streak > STREAK_STEP && factor < PAUSE_MAX; streak -= STREAK_STEP)
		factor *= 3;
	return alert->gather * MIN(factor, PAUSE_MAX);
}

bool
gather_events(
    struct db *db, const struct alert *alert, enum alert_event event, struct alert_message *m)
{
	const char *name = alert_event_names[event];

	if (!db_int(db, "try_lock", ARGS(TEXT("alert"), TEXT(alert->name)), 0))
		return false;

	g_autoptr(json_t) stream =
	    db_row(db, "stream_read", ARGS(TEXT(alert->name), INT(db->now), TEXT(name)));
	bool was_calm = db->now > get_int(stream, "quiet_until", 0) + CALM * alert->gather;
	int64_t streak = was_calm ? 0 : get_int(stream, "streak", 0);

	if (get_int(stream, "is_quiet", 0))
		return false;

	g_autoptr(GArray) ids = db_ids(db, "events_ready",
	    ARGS(TEXT(alert->name), TEXT(name), INT(was_calm ? 1 : EVENTS_MAX)));

	if (ids->len == 0 || !make_message(db, event, ids, m))
		return false;
	streak += ids->len > 1 ? STREAK_STEP : 1;
	db_exec(db, "events_delete", ARGS(IDS(ids->data, ids->len)));
	db_send(db, "stream_write",
	    ARGS(TEXT(alert->name), TEXT(name), INT(db->now),
		INT(db->now + (ids->len < EVENTS_MAX ? pause_after(alert, streak) : 0)),
		INT(streak)));
	return true;
}
