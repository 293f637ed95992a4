/*
 * What nobody asks for: waking delayed jobs, second looks, reclaiming a dead host's jobs, and
 * passing requested_outcomes on to the workers.
 */
#pragma once

#include <event2/event.h>

void housekeeping_start(struct event_base *base);
void housekeeping_close(void);
void housekeeping_wake(void);
