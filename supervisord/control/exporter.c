#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <netinet/in.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/timer.h"
#include "supervisord/base/log.h"
#include "supervisord/base/thread.h"
#include "supervisord/config/config.h"
#include "supervisord/control/exporter.h"
#include "supervisord/diagnosis/metrics.h"

#define HTTP_CLIENTS_MAX 16
#define HTTP_HEADERS_MAX 8192
#define HTTP_TIMEOUT_S 5
#define HTTP_PAUSE 50

static struct evhttp *http;
static struct evconnlistener *listener;
static struct event *resume;
static char *listening_on;
static GSList *scrapers; /* requests that the scrape under way will answer */
static bool scraping;
static struct bufferevent *http_clients[HTTP_CLIENTS_MAX]; /* the latest, in a ring */

/* Sends the text to all who wait for it, or 503 if it is NULL. */
static void
answer_scrapers(const GString *text)
{
	for (; scrapers; scrapers = g_slist_delete_link(scrapers, scrapers)) {
		struct evhttp_request *req = scrapers->data;

		evhttp_add_header(evhttp_request_get_output_headers(req), "Content-Type",
		    "text/plain; version=0.0.4; charset=utf-8");
		if (text && evhttp_request_get_command(req) == EVHTTP_REQ_GET)
			evbuffer_add(evhttp_request_get_output_buffer(req), text->str, text->len);
		evhttp_send_reply(req, text ? HTTP_OK : HTTP_SERVUNAVAIL, NULL, NULL);
	}
}

static void
on_scraped(const GString *text, void *arg)
{
	scraping = false;
	answer_scrapers(text);
}

static void
on_http_request(struct evhttp_request *req, void *arg)
{
	evhttp_add_header(evhttp_request_get_output_headers(req), "Connection", "close");
	scrapers = g_slist_prepend(scrapers, req);
	if (!scraping) {
		scraping = true;
		metrics_scrape(on_scraped, NULL);
	}
}

static void
on_resume(evutil_socket_t fd, short what, void *arg)
{
	evconnlistener_enable(listener);
}

static void
pause_listener(struct evconnlistener *l, void *arg)
{
	evconnlistener_disable(l);
	timer_set(resume, HTTP_PAUSE);
}

/* Our reference has kept the descriptor open, so its number cannot have been reused. */
static void
close_http_client(struct bufferevent *client)
{
	shutdown(bufferevent_getfd(client), SHUT_RDWR);
	bufferevent_decref(client);
}

/* evhttp cannot limit its connections, so each new one ends the oldest. */
static struct bufferevent *
on_http_client(struct event_base *base, void *arg)
{
	static unsigned arrivals;
	struct bufferevent **slot = &http_clients[arrivals++ % HTTP_CLIENTS_MAX];

	g_clear_pointer(slot, close_http_client);
	*slot = bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
	bufferevent_incref(*slot);
	bufferevent_setwatermark(*slot, EV_READ, 0, HTTP_HEADERS_MAX * (size_t)2);
	/* Without a pause, the whole backlog would be accepted before any descriptor is closed. */
	if (arrivals % HTTP_CLIENTS_MAX == 0)
		pause_listener(listener, NULL);
	return *slot;
}

/* At boot the address may not be up yet.  The socket can have it all the same. */
static bool
bind_even_if_down(int fd, const struct addrinfo *to, const char *address)
{
	if (bind(fd, to->ai_addr, to->ai_addrlen) == 0)
		return true;
	if (errno != EADDRNOTAVAIL ||
	    setsockopt(fd, IPPROTO_IP, IP_FREEBIND, &(int){ 1 }, sizeof(int)) < 0 ||
	    bind(fd, to->ai_addr, to->ai_addrlen) < 0)
		return false;
	log_warn("metrics-listen: this machine does not have the address %s yet; the metrics are "
		 "served once it does",
	    address);
	return true;
}

static struct evconnlistener *
bind_address(struct event_base *base, const char *address, GError **err)
{
	struct addrinfo *found = config_address(address, err);

	if (!found)
		return NULL;

	int fd = socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	struct evconnlistener *l = NULL;

	if (fd >= 0 && evutil_make_listen_socket_reuseable(fd) == 0 &&
	    bind_even_if_down(fd, found, address))
		l = evconnlistener_new(
		    base, NULL, NULL, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, -1, fd);
	if (!l)
		fail(err, ERR_INVALID,
		    "metrics-listen: cannot listen on %s: %s; choose another port", address,
		    g_strerror(errno));
	if (!l && fd >= 0)
		close(fd);
	freeaddrinfo(found);
	return l;
}

bool
exporter_listen(struct event_base *base, const char *address, GError **err)
{
	ASSERT_LOOP_THREAD();
	if (g_strcmp0(address, listening_on) == 0)
		return true;

	struct evconnlistener *new_listener = address ? bind_address(base, address, err) : NULL;

	if (address && !new_listener)
		return false;
	answer_scrapers(NULL);
	g_clear_pointer(&http, evhttp_free);
	for (int i = 0; i < HTTP_CLIENTS_MAX; i++)
		g_clear_pointer(&http_clients[i], close_http_client);
	g_clear_pointer(&resume, event_free);
	g_free(listening_on);
	listening_on = g_strdup(address);
	listener = new_listener;
	if (!address)
		return true;
	resume = evtimer_new(base, on_resume, NULL);
	http = evhttp_new(base);
	evhttp_set_allowed_methods(http, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
	evhttp_set_max_headers_size(http, HTTP_HEADERS_MAX);
	evhttp_set_max_body_size(http, 0);
	evhttp_set_timeout(http, HTTP_TIMEOUT_S);
	evhttp_set_bevcb(http, on_http_client, NULL);
	evhttp_set_cb(http, "/metrics", on_http_request, NULL);
	evhttp_bind_listener(http, listener);
	evconnlistener_set_error_cb(listener, pause_listener);
	return true;
}
