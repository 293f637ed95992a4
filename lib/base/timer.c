#include "lib/base/timer.h"

#include <glib.h>

#include "lib/base/clock.h"

void
timer_set(struct event *timer, int64_t ms_from_now)
{
	struct timeval delay = to_timeval(ms_from_now);

	if (timer)
		evtimer_add(timer, &delay);
}

static void
on_deadline(evutil_socket_t fd, short what, void *arg)
{
	struct deadline *d = arg;

	d->at = INT64_MAX;
	d->on_due();
}

void
deadline_init(struct deadline *d, struct event_base *base, void (*on_due)(void))
{
	*d = (struct deadline){ evtimer_new(base, on_deadline, d), INT64_MAX, on_due };
}

void
deadline_clear(struct deadline *d)
{
	g_clear_pointer(&d->timer, event_free);
}

void
deadline_no_later_than(struct deadline *d, int64_t at)
{
	if (at >= d->at)
		return;
	d->at = at;
	timer_set(d->timer, at - steady_now());
}
