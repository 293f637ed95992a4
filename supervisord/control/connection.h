/* One client of the socket: its bytes, its requests in flight, and the limits on both. */
#pragma once

#include <event2/event.h>

#include "proto/wire.h"
#include "supervisord/base/request.h"
#include "supervisord/control/handover.h"

void connections_init(struct event_base *base);
void connection_open(int fd); /* takes a descriptor that does not block */
void connection_resume(const struct spared *client);
unsigned connection_count(void);

/* Closes the client that can best be spared, if any has been idle for long enough. */
bool connection_evict(void);

/* From now on only workers are read. */
void connections_hold(void);

/*
 * Sends what can be sent at once, and closes all.  Given a list from spared_new(), it leaves open,
 * and adds to it, the clients that have no request in flight.
 */
void connections_close(GArray *spared);
