/*
 * This host's heartbeat in a shared store, and the lease that it earns.
 *
 * Other hosts take over this one's running jobs when its last heartbeat is a lease old.  So those
 * jobs must be dead by then.  The lease is counted here from when the heartbeat was sent, less a
 * margin, and each worker is given what is left of it as its own deadline.  With SQLite there is no
 * other host, and the whole lease is always left.
 */
#pragma once

#include <event2/event.h>
#include <stdbool.h>
#include <stdint.h>

void lease_start(struct event_base *base);
void lease_close(void);

/* Sends a heartbeat now, so that other hosts learn of a change in the workers. */
void lease_renew(void);

int64_t lease_left(void);
unsigned lease_epoch(void); /* changes whenever the lease has run out */
bool lease_has_other_hosts(void);
bool lease_has_old_hosts(void); /* of release 0.1 */

/* Tells the other hosts that this one has stopped.  It is leaving until that is stored. */
void lease_leave(void);
bool lease_is_leaving(void);
