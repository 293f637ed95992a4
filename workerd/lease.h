/*
 * The worker's lease: the time, by steady_now(), at which all its attempts must be killed unless
 * the supervisor has extended it.  After that time the supervisor may run those jobs elsewhere.
 *
 * The deadline is kept in a page of memory that the worker shares with its keepers.  A heartbeat
 * therefore wakes no keeper, and the keepers can enforce the lease even if the worker is stopped.
 *
 * If no other host shares the store, nobody can take a job over while this machine is suspended.
 * The supervisor then allows the lease to pause: a process that wakes far later than it planned
 * adds that time to the lease.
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

void lease_set_pauses(bool pauses);

/* Says when this process will next look at the lease; 0 if it has no job to do that for. */
void lease_expect_wakeup(int64_t at);

/* For how long this process has been suspended in all, while the lease could pause. */
int64_t lease_paused_ms(void);
