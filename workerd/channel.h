/* Messages to and from one peer, the supervisor or a keeper, without ever blocking. */
#pragma once

#include "proto/wire.h"

struct channel;

/* Takes over fd.  on_close, after which nothing more comes, may free it; on_message may not. */
struct channel *channel_new(int fd, void (*on_message)(const struct message *, void *),
    void (*on_close)(void *), void *arg);
void channel_free(struct channel *c);

/* Where to append messages.  All that one turn of the loop adds goes in one write. */
GString *channel_out(struct channel *c);

/* Delivers now all that has arrived. */
void channel_catch_up(struct channel *c);

/* Has on_close called from the loop. */
void channel_hang_up(struct channel *c);
