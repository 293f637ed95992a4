/* Apart from clock.h, so that droverctl needs no libevent. */
#pragma once

#include <event2/event.h>
#include <stdint.h>

void timer_set(struct event *timer, int64_t ms_from_now); /* at once, if that is past */
