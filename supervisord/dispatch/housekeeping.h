/*
 * The work that no request asks for: waking delayed jobs, running rechecks, taking back a dead
 * host's jobs, and stopping attempts whose jobs were cancelled or have reached a gate.
 */
#pragma once

#include <event2/event.h>

void housekeeping_start(struct event_base *base);
void housekeeping_close(void);
void housekeeping_wake(void);
