/* Requests that wait for jobs to end. */
#pragma once

#include <event2/event.h>

#include "supervisord/base/request.h"

void waiters_start(struct event_base *base);
void waiters_close(void);
void waiters_wake(void); /* something may have ended */
void waiters_tick(void);

/* Gives the answer once none of these jobs is running with a wish.  Takes ids and the answer. */
void wait_until_stopped(struct request *req, GArray *ids, json_t *answer);
