#include "supervisord/alert/subscriptions.h"

#include <stdatomic.h>

#include "lib/base/clock.h"
#include "supervisord/jobs/local_host.h"

#define LIFETIME (7 * DAY) /* of the rows of a host that has gone without a word */
#define ASK_EVERY 250	   /* whether another host has alerts, while jobs keep dying here */

static GPtrArray *local_alerts;
static atomic_uint local_events;

void
subscriptions_configure(GPtrArray *alerts)
{
	unsigned events = 0;

	ASSERT_LOOP_THREAD();
	for (guint i = 0; i < alerts->len; i++)
		events |= ((const struct alert *)alerts->pdata[i])->events;
	subscriptions_free();
	local_alerts = alerts;
	local_events = events;
}

GPtrArray *
subscriptions_local(void)
{
	return local_alerts;
}

bool
subscribed_here(enum alert_event event)
{
	return local_events & EVENT_BIT(event);
}

void
subscriptions_free(void)
{
	g_clear_pointer(&local_alerts, g_ptr_array_unref);
}

void
subscriptions_write(struct db *db, const GPtrArray *alerts)
{
	const char *node = local_host_for(db)->node;

	db_send(db, "subscriptions_forget", ARGS(TEXT(node), INT(db->now)));
	for (guint i = 0; i < alerts->len; i++) {
		const struct alert *alert = alerts->pdata[i];

		for (int event = 0; event < ALERT_EVENTS; event++)
			if (alert->events & EVENT_BIT(event))
				db_send(db, "subscription_add",
				    ARGS(TEXT(alert_event_names[event]), TEXT(alert->name),
					TEXT(node), INT(db->now + LIFETIME)));
	}
	/* A schedule may have become late before there was an alert for that. */
	if (alerts->len > 0 && db_exec(db, "late_schedules_recheck", ARGS(INT(db->now))))
		db->news |= NEWS_SCHEDULES;
	db_send(db, "unwanted_events_forget", NULL);
	db_send(db, "unwanted_problems_forget", NULL);
	db_send(db, "unwanted_messages_forget", ARGS(TEXT(node), INT(db->now - LIFETIME)));
}

bool
subscriptions_exist(struct db *db)
{
	static int64_t asked_at;
	static bool found;

	ASSERT_WRITER_THREAD();
	if (local_events != 0 || !db->shared)
		return local_events != 0;
	if (db->began_at - asked_at >= ASK_EVERY) {
		found = db_int(db, "subscription_any", ARGS(INT(db->now)), 0);
		asked_at = db->fault ? 0 : db->began_at;
	}
	return found;
}
