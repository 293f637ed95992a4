/* [alert NAME]: where alerts go, and for which events. */
#pragma once

#include "supervisord/config/section.h"

enum alert_event {
	EVENT_NONE,
	EVENT_JOB_DEAD,
	EVENT_SCHEDULE_LATE,
	EVENT_SERVICE_DOWN,
	EVENT_UNHEALTHY,
	EVENT_GATE_WAITING,
	EVENT_UNUSUAL_DURATION,
	EVENT_RECOVERED,
	ALERT_EVENTS
};

#define EVENT_BIT(event) (1U << (event))

/* The events that last, and are followed by EVENT_RECOVERED. */
#define STATE_EVENTS \
	(EVENT_BIT(EVENT_SCHEDULE_LATE) | EVENT_BIT(EVENT_SERVICE_DOWN) | \
	    EVENT_BIT(EVENT_UNHEALTHY))

extern const char *const alert_event_names[]; /* "" for EVENT_NONE */

enum transport {
	TRANSPORT_MAIL,
	TRANSPORT_URL,
	TRANSPORT_COMMAND,
	TRANSPORTS
};

extern const char *const transport_names[];

/* It never changes, and any thread may hold a reference. */
struct alert {
	char *name;
	enum transport transport;
	char *target;	 /* the addresses, the URL or the command */
	unsigned events; /* of EVENT_BIT() */
	int64_t timeout; /* for one try to deliver a message */
	int64_t gather;	 /* after a message, events of its kind are held this long for a summary */
};

extern const struct section_kind alert_section;

GPtrArray *alerts_from_file(const struct config_file *file); /* of struct alert */
struct alert *alert_find(const GPtrArray *alerts, const char *name);
struct alert *alert_ref(struct alert *alert);
void alert_unref(struct alert *alert);
