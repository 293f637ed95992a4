/* The worker's side of drover-protocol(7).  It ends the loop when the worker's work is over. */
#pragma once

#include "workerd/attempt.h"

void link_init(void);
void link_free(void);

/* Sends the attempt's result, now or on the next connection, until it is acknowledged. */
void link_report(struct attempt *a);

/* Asks for no more jobs, and exits after the last. */
void link_drain(void);
