/* The socket's clients: reading their requests, calling the methods, and sending the replies. */
#pragma once

#include <event2/event.h>
#include <stdbool.h>

void connections_init(struct event_base *base);
void connection_open(int fd); /* takes a descriptor that does not block */

/* Takes over the clients that were handed through a restart (see handover.h). */
void connections_resume(void);

/* Frees a descriptor by closing an idle client.  Returns false if none has idled long enough. */
bool connection_evict(void);

/* From now on only workers are read. */
void connections_pause_clients(void);

/*
 * Sends what can be sent at once, and closes all.  With hand_over, the clients that have no request
 * in flight stay open, and are added to the handover.
 */
void connections_close(bool hand_over);
