/* What is kept for each connection.  Only connection.c and eviction.c use it. */
#pragma once

#include "supervisord/control/call.h"
#include "supervisord/control/outbox.h"

struct connection {
	struct caller caller; /* first, so that a caller or a peer can be cast to its connection */
	int fd;
	struct event *readable, *writable;
	struct inbox in;
	struct outbox out;
	GList needs_update, throttled; /* links in connection.c's queues; data is NULL if out */

	bool reading;	   /* the readable event is on */
	bool at_eof;	   /* it will send no more */
	bool write_failed; /* nothing more can reach it */
	bool bad_stream;   /* it broke the protocol, and what it sends is thrown away */
	bool must_close;

	/* eviction.c sets these. */
	GList by_age;
	int64_t active_at;
	size_t buffered;
	bool sent_request; /* it has sent at least one */
};
