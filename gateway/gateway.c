#include "gateway/gateway.h"

#include <errno.h>
#include <stdio.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"

struct gateway gateway;

/* The keeper adds the time. */
void
gateway_log(const char *fmt, ...)
{
	va_list ap;

	va_start(ap, fmt);
	g_autofree char *text = g_strdup_vprintf(fmt, ap), *line = text_escape(text);
	va_end(ap);
	fprintf(stderr, "%s\n", line);
}

static void
resume_accepting(evutil_socket_t fd, short what, void *listener)
{
	evconnlistener_enable(listener);
}

/* Without a pause, a listener that has run out of descriptors would spin. */
static void
on_accept_failed(struct evconnlistener *listener, void *arg)
{
	gateway_log("cannot accept a connection: %s", g_strerror(errno));
	evconnlistener_disable(listener);
	event_base_once(
	    gateway.base, -1, EV_TIMEOUT, resume_accepting, listener, &(struct timeval){ 1, 0 });
}

struct evconnlistener *
gateway_listener(int fd, evconnlistener_cb on_accept)
{
	evutil_make_socket_nonblocking(fd);

	struct evconnlistener *listener = evconnlistener_new(
	    gateway.base, on_accept, NULL, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, fd);

	evconnlistener_set_error_cb(listener, on_accept_failed);
	return listener;
}
