/*
 * The worker's lease: the time, by steady_now(), at which all its attempts must be killed unless
 * the supervisor has extended it.  After that time the supervisor may run those jobs elsewhere.
 *
 * The deadline is kept in a page of memory that the worker shares with its keepers.  A heartbeat
 * therefore wakes no keeper, and the keepers can enforce the lease even if the worker is stopped.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The worker creates the page, and passes its descriptor to each keeper, which attaches it. */
bool lease_create(void);
int lease_descriptor(void);
bool lease_attach(int fd);

int64_t lease_deadline(void);
bool lease_expired(void);

/* A deadline earlier than the current one is ignored. */
void lease_extend(int64_t deadline);
