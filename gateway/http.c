#include "gateway/http.h"

#include <event2/http.h>

#include "gateway/api.h"
#include "gateway/browser.h"
#include "gateway/gateway.h"
#include "gateway/page.h"
#include "gateway/peer.h"
#include "gateway/reply.h"
#include "gateway/request.h"
#include "gateway/throttle.h"
#include "gateway/tls.h"
#include "gateway/upstream.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/timer.h"
#include "proto/scan.h"

#define HEADERS_MAX (16 << 10)

/* A request that has arrived whole, until it is answered. */
struct exchange {
	struct evhttp_request *req;
	struct upstream *upstream;
	json_t *sign_in;     /* the keys for session.open, if that is the request */
	GError *refusal;     /* to be sent after a delay */
	struct event *timer; /* for that delay, or to see whether the client is still there */
	GList link;
};

static struct evhttp *server;
static GHashTable *peers; /* by evhttp_connection */
static GQueue exchanges;

/* Returns NULL if the connection has closed. */
static struct peer *
peer_of(const struct exchange *x)
{
	return g_hash_table_lookup(peers, evhttp_request_get_connection(x->req));
}

static void
answer(struct exchange *x, const json_t *result, const GError *error)
{
	if (peer_of(x))
		peer_set_idle(peer_of(x));
	if (error)
		reply_error(x->req, error);
	else
		reply_json(x->req, HTTP_OK, result);
	g_queue_unlink(&exchanges, &x->link);
	g_clear_pointer(&x->upstream, upstream_free);
	json_decref(x->sign_in);
	g_clear_error(&x->refusal);
	event_free(x->timer);
	g_free(x);
}

static void
give_up(struct exchange *x, const char *why)
{
	g_autoptr(GError) error = g_error_new(DROVER_ERROR, ERR_OUTCOME_UNKNOWN,
	    "%s, so this may or may not have been done; look before you repeat it", why);

	answer(x, NULL, error);
}

static void
on_timer(evutil_socket_t fd, short what, void *exchange)
{
	struct exchange *x = exchange;

	if (x->refusal)
		answer(x, NULL, x->refusal);
	else if (!peer_of(x) || peer_has_left(peer_of(x)))
		give_up(x, "the client closed its side");
	else
		timer_set(x->timer, SECOND);
}

static void
on_answered(const json_t *result, const GError *error, void *exchange)
{
	struct exchange *x = exchange;
	struct peer *peer = peer_of(x);

	if (!error || error->code != ERR_UNAUTHORIZED || !peer) {
		answer(x, result, error);
		return;
	}
	x->refusal = throttle_failure(peer->address, error);
	g_clear_pointer(&x->upstream, upstream_free);
	peer_set_idle(peer);
	timer_set(x->timer, THROTTLE_DELAY);
}

static void
on_authenticated(const json_t *result, const GError *error, void *exchange)
{
	struct exchange *x = exchange;
	g_autoptr(GError) bad_call = NULL;
	struct api_call call = { 0 };

	if (!error && api_read_call(x->req, &call, &bad_call))
		upstream_call(x->upstream, call.method, call.args, on_answered);
	else
		on_answered(NULL, error ? error : bad_call, x);
	api_call_clear(&call);
}

static void
on_session_opened(const json_t *result, const GError *error, void *exchange)
{
	struct exchange *x = exchange;
	g_autoptr(json_t) session = json_deep_copy(result);

	if (!error)
		browser_set_cookie(x->req, session);
	on_answered(session, error, x);
}

static void
on_sign_in_authenticated(const json_t *result, const GError *error, void *exchange)
{
	struct exchange *x = exchange;

	if (error)
		on_answered(NULL, error, x);
	else
		upstream_call(x->upstream, "session.open", x->sign_in, on_session_opened);
}

static bool
is_for_session(struct evhttp_request *req, enum evhttp_cmd_type verb)
{
	return evhttp_request_get_command(req) == verb &&
	    g_str_equal(request_path(req), "/session");
}

/* Returns the keys for "auth", or NULL. */
static json_t *
read_credentials(struct exchange *x, GError **err)
{
	json_t *credentials = NULL;

	if (is_for_session(x->req, EVHTTP_REQ_POST)) {
		if (!(x->sign_in = browser_read_sign_in(x->req, err)))
			return NULL;
		credentials = json_pack("{sO*}", "token", json_object_get(x->sign_in, "token"));
		json_object_del(x->sign_in, "token");
	} else if (api_token(x->req)) {
		credentials = json_pack("{so}", "token", value_str(api_token(x->req)));
	} else if (api_is_signed_hook(x->req)) {
		credentials = json_object();
	} else if (!(credentials = browser_session(x->req))) {
		fail(err, ERR_UNAUTHORIZED,
		    "send the header \"Authorization: Bearer TOKEN\"; \"droverctl token create\" "
		    "makes a token");
	}
	return credentials;
}

static void
ask_supervisor(struct evhttp_request *req, struct peer *peer)
{
	struct exchange *x = g_new(struct exchange, 1);
	g_autoptr(GError) error = NULL;

	*x = (struct exchange){ req, .link.data = x };
	x->timer = evtimer_new(gateway.base, on_timer, x);
	g_queue_push_tail_link(&exchanges, &x->link);

	json_t *credentials = read_credentials(x, &error);

	if (!credentials) {
		answer(x, NULL, error);
		return;
	}
	peer_set_busy(peer);
	timer_set(x->timer, SECOND);
	x->upstream = upstream_open(credentials, peer->address,
	    x->sign_in ? on_sign_in_authenticated : on_authenticated, x);
}

/* A browser adds neither a token nor a signature by itself, so those may come from any site. */
static bool
check_site(struct evhttp_request *req, GError **err)
{
	bool is_program = api_token(req) || api_is_signed_hook(req);

	return (is_program && !g_str_equal(request_path(req), "/session")) ||
	    browser_check_site(req, err);
}

static void
on_request(struct evhttp_request *req, void *arg)
{
	struct peer *peer = g_hash_table_lookup(peers, evhttp_request_get_connection(req));
	g_autoptr(GError) error = NULL;
	g_autoptr(json_t) nothing = json_object();

	peer_set_idle(peer);
	if (!check_site(req, &error)) {
		reply_error(req, error);
	} else if (is_for_session(req, EVHTTP_REQ_DELETE)) {
		browser_clear_cookie(req);
		reply_json(req, HTTP_OK, nothing);
	} else if (evhttp_request_get_command(req) != EVHTTP_REQ_GET || !page_serve(req)) {
		ask_supervisor(req, peer);
	}
}

static void
on_connection_closed(struct evhttp_connection *connection, void *arg)
{
	g_hash_table_remove(peers, connection);
}

/* libevent 2.1 announces no new connection, but makes it the argument of the bufferevent. */
static void
on_connection_made(evutil_socket_t fd, short what, void *bev)
{
	void *connection;

	bufferevent_getcb(bev, NULL, NULL, NULL, &connection);
	if (connection) {
		g_hash_table_insert(peers, connection, peer_new(bev));
		evhttp_connection_set_closecb(connection, on_connection_closed, NULL);
	}
	bufferevent_decref(bev);
}

static struct bufferevent *
new_bufferevent(struct event_base *base, void *arg)
{
	struct bufferevent *bev = tls_or_plain_connection(-1);

	bufferevent_incref(bev);
	event_base_once(base, -1, EV_TIMEOUT, on_connection_made, bev, NULL);
	return bev;
}

void
http_start(int listening_fd)
{
	peers = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)peer_free);
	server = evhttp_new(gateway.base);
	evhttp_set_max_headers_size(server, HEADERS_MAX);
	evhttp_set_max_body_size(server, MESSAGE_MAX);
	/* Or a client that is still sending a large body would not see the refusal. */
	evhttp_set_flags(server, EVHTTP_SERVER_LINGERING_CLOSE);
	evhttp_set_bevcb(server, new_bufferevent, NULL);
	evhttp_set_gencb(server, on_request, NULL);
	evhttp_bind_listener(server, gateway_listener(listening_fd, NULL));
}

void
http_stop(void)
{
	while (exchanges.head)
		give_up(exchanges.head->data, "the gateway is stopping");
	if (server)
		event_base_loop(gateway.base, EVLOOP_ONCE | EVLOOP_NONBLOCK);
	while (exchanges.head)
		give_up(exchanges.head->data, "the gateway is stopping");
	g_clear_pointer(&server, evhttp_free);
	g_clear_pointer(&peers, g_hash_table_unref);
}
