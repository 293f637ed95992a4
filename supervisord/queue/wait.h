/* Requests that wait for jobs to end. */
#pragma once

#include <event2/event.h>

#include "supervisord/request.h"

void waits_start(struct event_base *base);
void waits_close(void);
void waits_wake(void); /* something may have ended */
void waits_tick(void);

/* Gives the answer once none of these jobs is running with a wish.  Takes ids and the answer. */
void wait_until_stopped(struct request *req, GArray *ids, json_t *answer);
