/* Encodes and decodes msgpack-RPC messages. */
#pragma once

#include "lib/base/value.h"
#include "proto/scan.h"

#define WORKER_VERSION 1 /* of the protocol, in a worker's hello */

enum message_type {
	MESSAGE_REQUEST,
	MESSAGE_REPLY,
	MESSAGE_NOTIFICATION,
};

struct message {
	enum message_type type;
	uint32_t id;
	char *method;  /* of a request or a notification */
	json_t *body;  /* its parameters, or a reply's result */
	GError *error; /* a reply's error, or why there is no body */
	size_t size;   /* in bytes, on the wire */

	json_t *readable; /* if some of the parameters are not JSON: the others */
};

void message_clear(struct message *msg);

/* The bytes that have arrived from one peer.  Zero it to start. */
struct inbox {
	uint8_t *data;
	size_t start, end; /* the part of data that has not been decoded */
	size_t room;	   /* allocated */
	struct scan scan;
};

ssize_t inbox_read(struct inbox *in, int fd); /* one read(2), and its result */
void inbox_add(struct inbox *in, const void *data, size_t len);
void inbox_clear(struct inbox *in);

/*
 * Returns 1 with the next message, 0 if none is complete, or -1 with an error, after which the
 * stream cannot be used.  If the bad message began like a request, msg's type and id are set, so
 * that the caller can reply with the error; otherwise its type is MESSAGE_NOTIFICATION.
 */
int inbox_next(struct inbox *in, struct message *msg, GError **err);

/* These append to out.  A string goes as str if it is UTF-8, else as bin. */
void wire_request(GString *out, uint32_t id, const char *method, const json_t *map);
void wire_reply(GString *out, uint32_t id, const json_t *result, const GError *error);
void wire_notification(GString *out, const char *method, const json_t *map);
