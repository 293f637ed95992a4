#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <inttypes.h>
#include <string.h>

#include "proto/clock.h"
#include "proto/error.h"
#include "supervisord/audit/audit.h"
#include "supervisord/control/connection.h"
#include "supervisord/control/metrics.h"
#include "supervisord/cron/cron.h"
#include "supervisord/pool/pools.h"
#include "supervisord/queue/queue.h"
#include "supervisord/supervisor.h"

#define HTTP_CLIENTS_MAX 16
#define HTTP_HEADERS_MAX 8192
#define HTTP_TIMEOUT_S 5
#define HTTP_PAUSE 50

static void
heading(GString *out, const char *name, const char *type, const char *help)
{
	g_string_append_printf(
	    out, "# HELP drover_%s %s\n# TYPE drover_%s %s\n", name, help, name, type);
}

static void
single(GString *out, const char *name, const char *type, const char *help, int64_t value)
{
	heading(out, name, type, help);
	g_string_append_printf(out, "drover_%s %" PRId64 "\n", name, value);
}

static void
begin_pool_sample(GString *out, const char *name, const char *pool)
{
	g_string_append_printf(out, "drover_%s{pool=\"", name);
	for (; *pool; pool++) {
		if (*pool == '"' || *pool == '\\')
			g_string_append_c(out, '\\');
		g_string_append_c(out, *pool);
	}
	g_string_append_c(out, '"');
}

static void
pool_counter(GString *out, json_t *counts, const char *key, const char *help)
{
	g_autofree char *name = g_strconcat("worker_", key, "_total", NULL);
	const char *pool;
	json_t *count;

	heading(out, name, "counter", help);
	json_object_foreach (counts, pool, count) {
		begin_pool_sample(out, name, pool);
		g_string_append_printf(out, "} %" PRId64 "\n", get_int(count, key, 0));
	}
}

static void
pool_states(GString *out, json_t *counts)
{
	static const char *const states[] = { "starting", "running", "draining", "backoff", NULL };
	g_autoptr(json_t) workers = pools_status();
	const char *pool;
	json_t *count, *w;
	size_t i;

	heading(out, "pool_workers", "gauge", "Supervised workers on this host, by state.");
	json_object_foreach (counts, pool, count) {
		for (const char *const *state = states; *state; state++) {
			int n = 0;

			json_array_foreach (workers, i, w)
				n += str_is(w, "pool", pool) && str_is(w, "state", *state);
			begin_pool_sample(out, "pool_workers", pool);
			g_string_append_printf(out, ",state=\"%s\"} %d\n", *state, n);
		}
	}
}

static void
supervisor_metrics(GString *out)
{
	g_autoptr(json_t) counts = pools_counts();

	single(out, "start_time_seconds", "gauge", "When this supervisor started.",
	    supervisor.started_at / SECOND);
	single(out, "clients", "gauge", "Connections to the socket, workers included.",
	    connection_count());
	single(out, "audit_lost_lines_total", "counter", "Audit lines that could not be written.",
	    audit_lost());
	pool_states(out, counts);
	pool_counter(out, counts, "restarts", "Workers started in the place of another.");
	pool_counter(out, counts, "crashes", "Workers that crashed or could not be started.");
}

/* Each part adds its text in turn. */
typedef void source_fn(void (*done)(const GString *text, void *arg), void *arg);

static source_fn *const sources[] = { queue_metrics, cron_metrics, NULL };

struct scrape {
	GString *text;
	source_fn *const *next;
	void (*done)(const GString *text, void *arg);
	void *arg;
};

static void
collect(const GString *text, void *arg)
{
	struct scrape *s = arg;

	if (text)
		g_string_append_len(s->text, text->str, (gssize)text->len);
	if (*s->next && supervisor.phase != PHASE_CLOSED) {
		(*s->next++)(collect, s);
		return;
	}
	supervisor_metrics(s->text);
	s->done(s->text, s->arg);
	g_string_free(s->text, true);
	g_free(s);
}

static void
scrape(void (*done)(const GString *text, void *arg), void *arg)
{
	struct scrape *s = g_new(struct scrape, 1);

	*s = (struct scrape){ g_string_new(NULL), sources, done, arg };
	collect(NULL, s);
}

static void
answer_socket(const GString *text, void *arg)
{
	struct request *req = arg;

	req->answer(req, json_pack("{so}", "text", value_bytes(text->str, text->len)), NULL);
}

void
control_metrics(struct request *req)
{
	scrape(answer_socket, req);
}

static struct evhttp *http;
static struct evconnlistener *listener;
static struct event *resume;
static char *listening_on;
static GSList *scrapers; /* requests that the scrape under way will answer */
static bool scraping;
static struct bufferevent *http_clients[HTTP_CLIENTS_MAX]; /* the latest, in a ring */

static void
answer_http(const GString *text, void *arg)
{
	scraping = false;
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
on_http_request(struct evhttp_request *req, void *arg)
{
	evhttp_add_header(evhttp_request_get_output_headers(req), "Connection", "close");
	scrapers = g_slist_prepend(scrapers, req);
	if (!scraping) {
		scraping = true;
		scrape(answer_http, NULL);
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
	struct timeval wait = to_timeval(HTTP_PAUSE);

	evconnlistener_disable(l);
	evtimer_add(resume, &wait);
}

/* Our reference keeps the descriptor open, and so this client's, after evhttp is done with it. */
static void
cut_off(struct bufferevent *client)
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

	g_clear_pointer(slot, cut_off);
	*slot = bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
	bufferevent_incref(*slot);
	bufferevent_setwatermark(*slot, EV_READ, 0, HTTP_HEADERS_MAX * (size_t)2);
	/* The listener would take all that queue before one that was cut off is closed. */
	if (arrivals % HTTP_CLIENTS_MAX == 0)
		pause_listener(listener, NULL);
	return *slot;
}

static struct evconnlistener *
bind_address(struct event_base *base, const char *address, GError **err)
{
	struct addrinfo *found = config_address(address, err);

	if (!found)
		return NULL;

	struct evconnlistener *l = evconnlistener_new_bind(base, NULL, NULL,
	    LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_REUSEABLE, -1, found->ai_addr,
	    (int)found->ai_addrlen);

	if (!l)
		fail(err, ERR_INVALID,
		    "metrics-listen: cannot listen on %s: %s; choose another port", address,
		    g_strerror(errno));
	freeaddrinfo(found);
	return l;
}

bool
metrics_listen(struct event_base *base, const char *address, GError **err)
{
	if (g_strcmp0(address, listening_on) == 0)
		return true;

	struct evconnlistener *fresh = address ? bind_address(base, address, err) : NULL;
	bool under_way = scraping;

	if (address && !fresh)
		return false;
	answer_http(NULL, NULL);
	scraping = under_way;
	g_clear_pointer(&http, evhttp_free);
	for (int i = 0; i < HTTP_CLIENTS_MAX; i++)
		g_clear_pointer(&http_clients[i], cut_off);
	g_clear_pointer(&resume, event_free);
	g_free(listening_on);
	listening_on = g_strdup(address);
	listener = fresh;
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
