/* systemd's readiness and watchdog notifications.  Without NOTIFY_SOCKET they do nothing. */
#pragma once

#include <event2/event.h>

void systemd_notify(const char *state);

/* Pings the watchdog from a timer on this loop.  Returns the timer, or NULL if there is none. */
struct event *systemd_notify_watchdog(struct event_base *base);
