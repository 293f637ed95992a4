/* The messages that wait to be sent to one client. */
#pragma once

#include <event2/buffer.h>

#include "lib/base/value.h"

struct outbox {
	struct evbuffer *bytes;
	size_t unread; /* bytes of replies added since the client last took any */
};

void outbox_init(struct outbox *out);
void outbox_clear(struct outbox *out); /* frees it; after this it counts as empty */
size_t outbox_length(const struct outbox *out);

void outbox_add(struct outbox *out, const GString *bytes);
void outbox_add_notification(struct outbox *out, const char *method, const json_t *map);

/* A reply over the protocol's limit is replaced by an error that says so. */
void outbox_add_reply(struct outbox *out, uint32_t id, const json_t *result, const GError *error);

/*
 * Writes once.  Returns the bytes written, which is 0 if the socket is full, or -1 if it is broken.
 */
ssize_t outbox_write(struct outbox *out, int fd);
