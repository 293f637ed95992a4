/*
 * The limits on connections from the network, for both listeners.  A peer is *idle* until it has
 * sent a whole request or shown a good token, and again after each HTTP reply.  Idle peers have a
 * deadline, and are closed first when connections or memory run short, so a flood of them locks
 * out nobody who is being served.
 */
#pragma once

#include <event2/bufferevent.h>
#include <glib.h>
#include <netinet/in.h>
#include <stdbool.h>

struct peer {
	struct bufferevent *bev; /* its owner's */
	char address[INET6_ADDRSTRLEN];

	/* The rest is private. */
	struct event *deadline;
	struct evbuffer_cb_entry *counter;
	size_t received; /* since it became idle */
	bool closing;
	GList idle_link;
};

/* The peer begins idle.  To close one, its socket is shut down, and its owner sees the end. */
struct peer *peer_new(struct bufferevent *bev);
void peer_free(struct peer *p);

void peer_set_busy(struct peer *p);
void peer_set_idle(struct peer *p);

/* Whether the other side has closed, even if nothing is reading. */
bool peer_has_left(const struct peer *p);
