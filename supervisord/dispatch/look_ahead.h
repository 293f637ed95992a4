/* Claiming jobs a moment before there is a slot for them.  look_ahead.c has the design. */
#pragma once

#include "supervisord/dispatch/attempts.h"
#include "supervisord/jobs/claim.h"

void look_ahead_start(struct event_base *base);
void look_ahead_close(void);

/*
 * How many jobs a claim should take for the worker beyond its free slots.  rescan says that other
 * hosts may have added a job that is more urgent than those that are ready.
 */
int look_ahead_room(const struct worker *w, bool rescan);

/* Makes a new offer one for those jobs. */
void look_ahead_offer(struct offer *offer);

/* Takes over the jobs of an offer that is ahead.  may_start is false if they must go back. */
void look_ahead_accept(const struct claim *claim, struct offer *offer, bool may_start);

/* Sends jobs that are ready to the slots that have come free. */
void look_ahead_fill_slots(void);

/* Whether a claim is in flight, or soon due because a worker with a backlog has jobs ready. */
bool look_ahead_is_under_way(void);

/* These give back the jobs that are ready: all, or those of each worker with a less urgent one. */
void look_ahead_recall(void);
void look_ahead_yield_to(int64_t priority);
