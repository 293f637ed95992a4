/* Prometheus text, on the socket and over HTTP. */
#pragma once

#include <event2/event.h>

#include "supervisord/request.h"

method_fn control_metrics;

/* Moves the HTTP listener to this address, or ends it if NULL.  A failure leaves it as it was. */
bool metrics_listen(struct event_base *base, const char *address, GError **err);
