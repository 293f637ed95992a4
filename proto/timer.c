#include "proto/timer.h"

#include "proto/clock.h"

void
timer_set(struct event *timer, int64_t ms_from_now)
{
	struct timeval delay = to_timeval(ms_from_now);

	evtimer_add(timer, &delay);
}
