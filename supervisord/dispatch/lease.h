/* This host's heartbeat in a shared store, the lease that it earns, and hints to the other hosts.
 */
#pragma once

#include <event2/event.h>
#include <stdbool.h>
#include <stdint.h>

void lease_start(struct event_base *base);
void lease_close(void);
void lease_renew(void); /* now, since there is something new to say */

/* For how long no other host can take this one's jobs, less a margin. */
int64_t lease_left(void);
unsigned lease_epoch(void); /* changes whenever the lease has run out */

void lease_tell_others(unsigned news);

/* Tells the other hosts that this one has stopped.  It is leaving until they can know. */
void lease_leave(void);
bool lease_leaving(void);
