/* Timers on a libevent loop.  They are apart from clock.h so that its users need no libevent. */
#pragma once

#include <event2/event.h>
#include <stdint.h>

/* Fires at once if the delay is not positive.  A NULL timer, one that was freed, is ignored. */
void timer_set(struct event *timer, int64_t ms_from_now);

/* A timer that many callers share.  It fires once, at the earliest time that any has asked for. */
struct deadline {
	struct event *timer;
	int64_t at; /* steady; INT64_MAX while it is not set */
	void (*on_due)(void);
};

void deadline_init(struct deadline *d, struct event_base *base, void (*on_due)(void));
void deadline_clear(struct deadline *d);

/* at is by steady_now().  It does nothing before deadline_init() or after deadline_clear(). */
void deadline_no_later_than(struct deadline *d, int64_t at);
