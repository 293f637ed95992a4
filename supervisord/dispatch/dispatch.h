/* Offers free slots to the store, and hands what it claims to the workers. */
#pragma once

#include <event2/event.h>
#include <stdbool.h>

void dispatch_start(struct event_base *base);
void dispatch_close(void);

void dispatch_wake(void);   /* there may be work, or room for it */
void dispatch_rescan(void); /* the same, by another host's doing */
void dispatch_news(unsigned news, bool ours);
void dispatch_flush(void); /* see store_hooks */

void dispatch_stop(void); /* no more claims */
bool dispatch_claiming(void);
