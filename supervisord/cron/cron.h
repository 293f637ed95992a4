/* Schedules, as the rest of the supervisor sees them.  All of this is for the loop's thread. */
#pragma once

#include <event2/event.h>

#include "supervisord/base/request.h"

/* Call it before the loop runs. */
void cron_start(struct event_base *base);
void cron_stop(void); /* this host makes no more ticks; it may be called twice */
