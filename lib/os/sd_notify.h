/* systemd's readiness and watchdog notifications.  Without NOTIFY_SOCKET they do nothing. */
#pragma once

#include <event2/event.h>

void notify(const char *state);

/* Reports from the loop, for as long as it turns.  Returns the timer, or NULL if none is wanted. */
struct event *notify_watchdog(struct event_base *base);
