#include "gateway/upstream.h"

#include <errno.h>
#include <event2/buffer.h>
#include <sys/socket.h>

#include "gateway/gateway.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/timer.h"
#include "proto/client_conn.h"
#include "proto/files/dir.h"

#define AUTH_TIMEOUT (10 * SECOND)

struct upstream {
	struct bufferevent *bev;
	struct inbox in;
	struct event *timer; /* it delivers the error */
	GError *error;
	bool has_called;
	upstream_fn *done;
	void *arg;
};

static void
finish(struct upstream *u, const json_t *result, const GError *error)
{
	upstream_fn *done = u->done;

	u->done = NULL;
	event_del(u->timer);
	if (done)
		done(result, error, u->arg);
}

static void
on_timer(evutil_socket_t fd, short what, void *arg)
{
	struct upstream *u = arg;
	g_autoptr(GError) error = g_steal_pointer(&u->error);

	if (!error)
		fail(&error, ERR_NOT_RUNNING, "the supervisor does not answer; try again later");
	finish(u, NULL, error);
}

static void
on_readable(struct bufferevent *bev, void *arg)
{
	struct upstream *u = arg;
	struct evbuffer *input = bufferevent_get_input(bev);
	g_autoptr(GError) error = NULL;
	struct message msg;

	inbox_add(&u->in, evbuffer_pullup(input, -1), evbuffer_get_length(input));
	evbuffer_drain(input, evbuffer_get_length(input));
	if (inbox_next(&u->in, &msg, &error) == 0)
		return;
	finish(u, msg.body, error ? error : msg.error);
	message_clear(&msg);
}

static void
on_closed(struct bufferevent *bev, short what, void *arg)
{
	struct upstream *u = arg;
	g_autoptr(GError) error = NULL;

	if (u->has_called)
		fail(&error, ERR_OUTCOME_UNKNOWN,
		    "the supervisor went away before it answered, so this may or may not have been "
		    "done; look before you repeat it");
	else
		fail(&error, ERR_NOT_RUNNING, "the supervisor is restarting; try again");
	finish(u, NULL, error);
}

static void
send_request(struct upstream *u, const char *method, const json_t *args, upstream_fn *done)
{
	g_autoptr(GString) out = g_string_new(NULL);

	u->done = done;
	if (u->error || !request_pack(out, 1, method, args, &u->error))
		timer_set(u->timer, 0);
	else
		bufferevent_write(u->bev, out->str, out->len);
}

struct upstream *
upstream_open(json_t *credentials, const char *address, upstream_fn *done, void *arg)
{
	struct upstream *u = g_new0(struct upstream, 1);
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	g_autoptr(json_t) args = credentials;

	if (fd < 0 || dir_connect(fd, gateway.dir) != 0)
		fail(&u->error, ERR_NOT_RUNNING,
		    "the supervisor cannot be reached (%s); try again later", g_strerror(errno));
	u->arg = arg;
	u->timer = evtimer_new(gateway.base, on_timer, u);
	u->bev = bufferevent_socket_new(gateway.base, fd, BEV_OPT_CLOSE_ON_FREE);
	bufferevent_setcb(u->bev, on_readable, NULL, on_closed, u);
	if (!u->error)
		bufferevent_enable(u->bev, EV_READ);
	timer_set(u->timer, AUTH_TIMEOUT);
	set_str(args, "address", address);
	send_request(u, "auth", args, done);
	return u;
}

void
upstream_call(struct upstream *u, const char *method, const json_t *args, upstream_fn *done)
{
	u->has_called = true;
	send_request(u, method, args, done);
}

struct bufferevent *
upstream_detach(struct upstream *u)
{
	struct bufferevent *bev = u->bev;

	inbox_clear(&u->in);
	event_free(u->timer);
	g_clear_error(&u->error);
	g_free(u);
	return bev;
}

void
upstream_free(struct upstream *u)
{
	bufferevent_free(upstream_detach(u));
}
