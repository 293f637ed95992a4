/* Storing that jobs which were claimed ahead have begun, unless their results come first. */
#pragma once

#include "supervisord/dispatch/attempts.h"

void starts_start(struct event_base *base);
void starts_close(void);

void starts_store_soon(const struct attempt *a);
