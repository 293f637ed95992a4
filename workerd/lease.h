/*
 * The time, on steady_now()'s clock, by which every attempt must be dead unless the supervisor is
 * heard from again.  It lies in a page shared with the keepers: a heartbeat wakes none of them, and
 * they can hold to it while the worker is stopped.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

bool lease_create(void);
int lease_descriptor(void);
bool lease_attach(int fd); /* in a keeper */

int64_t lease_deadline(void);
bool lease_expired(void);
void lease_extend(int64_t deadline); /* never shortens it */
