#include "gateway/relay.h"

#include <event2/buffer.h>
#include <string.h>

#include "gateway/gateway.h"
#include "gateway/peer.h"
#include "gateway/throttle.h"
#include "gateway/tls.h"
#include "gateway/upstream.h"
#include "lib/base/error.h"
#include "lib/base/timer.h"
#include "proto/wire.h"

#define AUTH_BYTES_MAX 1024
#define BUFFER_MAX (256 << 10) /* past this, the side that sends is not read */

struct relay {
	struct peer *peer;
	struct upstream *authenticating;
	struct bufferevent *supervisor; /* once the token is accepted */
	uint32_t auth_id;
	GError *refusal;
	struct event *delay;
	GList link;
};

static struct evconnlistener *listener;
static GQueue relays;

static void
relay_free(struct relay *r)
{
	struct bufferevent *client = r->peer->bev;

	g_queue_unlink(&relays, &r->link);
	peer_free(r->peer);
	bufferevent_free(client);
	g_clear_pointer(&r->authenticating, upstream_free);
	g_clear_pointer(&r->supervisor, bufferevent_free);
	g_clear_pointer(&r->delay, event_free);
	g_clear_error(&r->refusal);
	g_free(r);
}

static void
free_on_event(struct bufferevent *bev, short what, void *relay)
{
	if (what != BEV_EVENT_CONNECTED)
		relay_free(relay);
}

static void
free_when_written(struct bufferevent *bev, void *relay)
{
	if (evbuffer_get_length(bufferevent_get_output(bev)) == 0)
		relay_free(relay);
}

/* Sends what is left for this side, within the deadline of an idle peer, and then closes both. */
static void
finish_writing(struct relay *r, struct bufferevent *bev)
{
	peer_set_idle(r->peer);
	bufferevent_disable(bev, EV_READ);
	bufferevent_setcb(bev, NULL, free_when_written, free_on_event, r);
	bufferevent_set_timeouts(bev, NULL, &(struct timeval){ 15, 0 });
	free_when_written(bev, r);
}

static struct bufferevent *
other_side(const struct relay *r, const struct bufferevent *bev)
{
	return bev == r->supervisor ? r->peer->bev : r->supervisor;
}

static void
copy_across(struct bufferevent *from, void *relay)
{
	struct evbuffer *output = bufferevent_get_output(other_side(relay, from));

	evbuffer_add_buffer(output, bufferevent_get_input(from));
	if (evbuffer_get_length(output) > BUFFER_MAX)
		bufferevent_disable(from, EV_READ);
}

static void
on_drained(struct bufferevent *to, void *relay)
{
	bufferevent_enable(other_side(relay, to), EV_READ);
}

static void
on_side_closed(struct bufferevent *bev, short what, void *relay)
{
	copy_across(bev, relay);
	bufferevent_disable(bev, EV_READ | EV_WRITE);
	bufferevent_setcb(bev, NULL, NULL, NULL, NULL);
	finish_writing(relay, other_side(relay, bev));
}

static void
answer_auth(struct relay *r, const json_t *result, const GError *error)
{
	g_autoptr(GString) out = g_string_new(NULL);

	wire_reply(out, r->auth_id, result, error);
	bufferevent_write(r->peer->bev, out->str, out->len);
}

static void
send_refusal(evutil_socket_t fd, short what, void *relay)
{
	struct relay *r = relay;

	answer_auth(r, NULL, r->refusal);
	finish_writing(r, r->peer->bev);
}

static void
refuse(struct relay *r, const GError *error)
{
	bool is_guess = error->code == ERR_UNAUTHORIZED;

	r->refusal = is_guess ? throttle_failure(r->peer->address, error) : g_error_copy(error);
	r->delay = evtimer_new(gateway.base, send_refusal, r);
	timer_set(r->delay, is_guess ? THROTTLE_DELAY : 0);
}

static void
on_auth_answered(const json_t *result, const GError *error, void *relay)
{
	struct relay *r = relay;
	struct bufferevent *client = r->peer->bev;

	if (error) {
		refuse(r, error);
		g_clear_pointer(&r->authenticating, upstream_free);
		return;
	}
	answer_auth(r, result, NULL);
	peer_set_busy(r->peer);
	r->supervisor = upstream_detach(g_steal_pointer(&r->authenticating));
	bufferevent_setcb(r->supervisor, copy_across, on_drained, on_side_closed, r);
	bufferevent_setcb(client, copy_across, on_drained, on_side_closed, r);
	bufferevent_setwatermark(client, EV_READ, 0, 0);
	bufferevent_enable(client, EV_READ);
	copy_across(client, r);
}

/* Returns false if more bytes are needed.  Otherwise it sets msg, or an error, or both. */
static bool
read_first_message(struct evbuffer *input, struct message *msg, GError **err)
{
	size_t length = MIN(evbuffer_get_length(input), AUTH_BYTES_MAX);
	struct inbox in = { 0 };

	inbox_add(&in, evbuffer_pullup(input, (ssize_t)length), length);

	int got = inbox_next(&in, msg, NULL);

	inbox_clear(&in);
	if (got == 0 && length < AUTH_BYTES_MAX)
		return false;
	if (got > 0 && msg->type == MESSAGE_REQUEST && strcmp(msg->method, "auth") == 0 &&
	    get_str(msg->body, "token"))
		evbuffer_drain(input, msg->size);
	else
		fail(err, ERR_UNAUTHORIZED,
		    "the first request must be \"auth\", with a token; see drover-protocol(7)");
	return true;
}

static void
on_first_bytes(struct bufferevent *bev, void *relay)
{
	struct relay *r = relay;
	g_autoptr(GError) error = NULL;
	struct message msg = { 0 };

	if (!read_first_message(bufferevent_get_input(bev), &msg, &error))
		return;
	bufferevent_setcb(bev, NULL, NULL, free_on_event, r);
	bufferevent_disable(bev, EV_READ);
	r->auth_id = msg.id;
	if (error)
		refuse(r, error);
	else
		r->authenticating =
		    upstream_open(json_pack("{sO}", "token", json_object_get(msg.body, "token")),
			r->peer->address, on_auth_answered, r);
	message_clear(&msg);
}

static void
on_accept(struct evconnlistener *from, evutil_socket_t fd, struct sockaddr *address, int length,
    void *arg)
{
	struct relay *r = g_new0(struct relay, 1);
	struct bufferevent *bev = tls_or_plain_connection(fd);

	r->link.data = r;
	g_queue_push_tail_link(&relays, &r->link);
	r->peer = peer_new(bev);
	bufferevent_setcb(bev, on_first_bytes, NULL, free_on_event, r);
	bufferevent_setwatermark(bev, EV_READ, 0, AUTH_BYTES_MAX);
	bufferevent_enable(bev, EV_READ);
}

void
relay_start(int listening_fd)
{
	listener = gateway_listener(listening_fd, on_accept);
}

void
relay_stop(void)
{
	g_clear_pointer(&listener, evconnlistener_free);
	while (relays.head)
		relay_free(relays.head->data);
}
