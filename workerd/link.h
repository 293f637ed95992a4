/* The worker's connection to the supervisor: its side of drover-protocol(7). */
#pragma once

#include "workerd/attempt.h"

void link_init(void);
void link_free(void);

/* Sends the attempt's result, now or on the next connection, until it is acknowledged. */
void link_report_result(struct attempt *a);

/* Asks the supervisor for no more jobs, and makes the worker exit after the last one. */
void link_drain(void);
void link_heartbeat_now(void);
