/*
 * How long a remote worker may go on running its jobs.  No record of a process tells the next
 * supervisor of such a worker, and its settings may be different, so the lease is noted in a file.
 */
#pragma once

#include <stdint.h>

void remote_lease_load(void);

/* Notes that a remote worker is given this long. */
void remote_lease_grant(int64_t ms);

/* The steady time by which all those leases have run out, or 0 if there are none. */
int64_t remote_lease_end(void);

void remote_lease_tick(void);
