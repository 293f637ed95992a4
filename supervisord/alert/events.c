#include "supervisord/alert/events.h"

#include "supervisord/jobs/local_host.h"

void
event_record(struct db *db, const notice_t *n)
{
	const char *encoded = db_keep(db, notice_encode(n), g_free);

	/* Sent after this, a recovery from the time before would be a lie. */
	if (EVENT_BIT(n->event) & STATE_EVENTS)
		db_send(db, "recovery_withdraw", ARGS(TEXT(n->topic)));
	db_send(db, "event_add",
	    ARGS(TEXT(alert_event_names[n->event]), TEXT(n->topic), TEXT(encoded),
		TEXT(alert_event_names[n->problem]), TEXT(alert_event_names[n->covered_by]),
		TEXT(local_host_for(db)->node), INT(db->now)));
	db->news |= NEWS_OUTBOX;
}
