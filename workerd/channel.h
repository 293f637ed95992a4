/* Exchanges messages with one peer, the supervisor or a keeper, without ever blocking. */
#pragma once

#include "proto/wire.h"

struct channel;

/*
 * Takes ownership of fd.  on_close is the last callback, and may free the channel.  on_message must
 * not free it.
 */
struct channel *channel_new(int fd, void (*on_message)(const struct message *, void *),
    void (*on_close)(void *), void *arg);
void channel_free(struct channel *c);

/* These queue a message.  All that one turn of the event loop queues is sent in one write. */
void channel_send_request(struct channel *c, uint32_t id, const char *method, const json_t *body);
void channel_send_notification(struct channel *c, const char *method, const json_t *body);

/* Calls on_message now for every message that has arrived. */
void channel_read_pending(struct channel *c);

/* Ends the connection.  on_close is called later, from the event loop. */
void channel_shutdown(struct channel *c);
