/* The metrics-listen port: /metrics over HTTP. */
#pragma once

#include <event2/event.h>
#include <glib.h>
#include <stdbool.h>

/* Moves the listener to this address, or ends it if NULL.  A failure leaves it as it was. */
bool exporter_listen(struct event_base *base, const char *address, GError **err);
