#include "workerd/curl.h"

#include "lib/base/error.h"
#include "lib/base/timer.h"
#include "lib/os/library.h"
#include "workerd/descriptors.h"
#include "workerd/worker.h"

struct curl curl;

static CURLM *multi;
static struct event *timer;
static void (*on_done)(void *private, CURLcode code);

bool
curl_load(GError **err)
{
#define ROW(name) { "curl_" #name, &curl.name },
	static const struct symbol symbols[] = { CURL_FUNCTIONS(ROW){ 0 } };
#undef ROW
	static const char *const files[] = { "libcurl.so.4", "libcurl-gnutls.so.4", NULL };

	if (library_load(files, symbols, err))
		return true;
	g_prefix_error(err, "HTTP requests need libcurl: ");
	return false;
}

static void
set_ca_certificates(CURL *easy)
{
	static const struct {
		const char *variable;
		CURLoption option;
	} sources[] = {
		{ "SSL_CERT_DIR", CURLOPT_CAPATH },
		{ "SSL_CERT_FILE", CURLOPT_CAINFO },
		{ "CURL_CA_BUNDLE", CURLOPT_CAINFO },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(sources); i++) {
		const char *path = g_getenv(sources[i].variable);

		if (path && *path)
			curl.easy_setopt(easy, sources[i].option, path);
	}
}

void
curl_set_url(CURL *easy, const char *url)
{
	curl.easy_setopt(easy, CURLOPT_URL, url);
	curl.easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
	curl.easy_setopt(easy, CURLOPT_USERAGENT, "drover/" PACKAGE_VERSION);
	curl.easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
	set_ca_certificates(easy);
}

/* Lets libcurl act on a ready socket or on its timer, and reports the transfers that ended. */
static void
on_event(evutil_socket_t fd, short what, void *arg)
{
	int ready =
	    (what & EV_READ ? CURL_CSELECT_IN : 0) | (what & EV_WRITE ? CURL_CSELECT_OUT : 0);
	int count;

	curl.multi_socket_action(
	    multi, what & EV_TIMEOUT ? CURL_SOCKET_TIMEOUT : fd, ready, &count);
	for (CURLMsg *msg; (msg = curl.multi_info_read(multi, &count)) != NULL;) {
		char *private = NULL;

		curl.easy_getinfo(msg->easy_handle, CURLINFO_PRIVATE, &private);
		if (msg->msg == CURLMSG_DONE)
			on_done(private, msg->data.result);
	}
}

/* libcurl calls this to say what it waits for on a socket. */
static int
watch_socket(CURL *easy, curl_socket_t fd, int wanted, void *arg, void *old_event)
{
	int what = (wanted & CURL_POLL_IN ? EV_READ : 0) | (wanted & CURL_POLL_OUT ? EV_WRITE : 0);
	struct event *event = NULL;

	if (old_event)
		event_free(old_event);
	if (what != 0) {
		event = event_new(worker.base, fd, (short)(what | EV_PERSIST), on_event, NULL);
		event_add(event, NULL);
	}
	curl.multi_assign(multi, fd, event);
	return 0;
}

static int
set_timer(CURLM *m, long ms, void *arg)
{
	if (ms < 0)
		evtimer_del(timer);
	else
		timer_set(timer, ms);
	return 0;
}

bool
transfers_init(void (*done)(void *private, CURLcode code), GError **err)
{
	if (multi)
		return true;
	if (!curl_load(err))
		return false;
	if (curl.global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK || !(multi = curl.multi_init()))
		return fail(err, ERR_INTERNAL, "libcurl cannot start");

	int64_t idle_connections = MAX(MIN(worker.slots + 4, descriptors_available() / 8), 1);

	descriptors_reserve(idle_connections);
	on_done = done;
	timer = evtimer_new(worker.base, on_event, NULL);
	curl.multi_setopt(multi, CURLMOPT_MAXCONNECTS, (long)idle_connections);
	curl.multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
	curl.multi_setopt(multi, CURLMOPT_TIMERFUNCTION, set_timer);
	return true;
}

void
transfers_free(void)
{
	if (!multi)
		return;
	curl.multi_cleanup(multi);
	event_free(timer);
	curl.global_cleanup();
}

bool
transfer_add(CURL *easy)
{
	return curl.multi_add_handle(multi, easy) == CURLM_OK;
}

void
transfer_remove(CURL *easy)
{
	curl.multi_remove_handle(multi, easy);
}
