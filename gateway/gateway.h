/* What all parts of the gateway share. */
#pragma once

#include <event2/event.h>
#include <event2/listener.h>
#include <glib.h>
#include <stdbool.h>

struct gateway {
	struct event_base *base;
	const char *dir;	/* the supervisor's */
	const char *public_url; /* or NULL */
	bool has_tls;
};

extern struct gateway gateway;

void gateway_log(const char *fmt, ...) G_GNUC_PRINTF(1, 2);

/* Accepts connections on a socket that is listening already. */
struct evconnlistener *gateway_listener(int fd, evconnlistener_cb on_accept);
