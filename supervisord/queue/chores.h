/*
 * What nobody asks for: waking delayed jobs, second looks, reclaiming a dead host's jobs, and
 * passing wishes on to the workers.
 */
#pragma once

#include <event2/event.h>

void chores_start(struct event_base *base);
void chores_close(void);
void chores_wake(void);
