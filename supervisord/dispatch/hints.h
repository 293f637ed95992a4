/* Passing this host's news to the other hosts, by NOTIFY.  They also poll, so it may be lost. */
#pragma once

#include <event2/event.h>

void hints_start(struct event_base *base);
void hints_close(void);
void hints_send(unsigned news);
