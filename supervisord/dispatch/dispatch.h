/* Offering the workers' free slots to the store, and sending them the jobs that it claims. */
#pragma once

#include <event2/event.h>
#include <stdbool.h>

void dispatch_start(struct event_base *base);
void dispatch_stop(void); /* it makes no more claims */
void dispatch_close(void);

/* Asks for a claim if this news, from this host's commit or from another's, calls for one. */
void dispatch_news(unsigned news, bool ours);

/*
 * Fills free slots, and posts a claim if one was asked for.  It is called just before ops are
 * passed to the writer.  Returns whether results may wait, because it is sure to be called again
 * soon.
 */
bool dispatch_flush(void);

bool dispatch_is_claiming(void);
