/* HTTP jobs, all in the worker's own loop. */
#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/timer.h"
#include "workerd/attempt.h"
#include "workerd/curl.h"
#include "workerd/output.h"
#include "workerd/result.h"
#include "workerd/worker.h"

#define HEADERS_MAX (256 << 10)
#define DESCRIPTORS 3 /* at once: the resolver's pair and its query, or a socket and a file */

struct request {
	struct attempt *attempt;
	CURL *easy;
	struct curl_slist *headers;
	struct event *timeout;
	struct output output;
	size_t header_bytes;
	char error[CURL_ERROR_SIZE];
};

static void
finish(struct request *r, json_t *result)
{
	long status = 0;

	curl.easy_getinfo(r->easy, CURLINFO_RESPONSE_CODE, &status);
	if (status > 0)
		set_int(result, "http_status", status);
	transfer_remove(r->easy);
	curl.easy_cleanup(r->easy);
	curl.slist_free_all(r->headers);
	event_free(r->timeout);
	output_close(&r->output, result);
	descriptors_return(DESCRIPTORS);
	attempt_finish(r->attempt, result);
	g_free(r);
}

static json_t *
judge_reply(const struct request *r, long status)
{
	curl_off_t seconds = 0;

	if (status / 100 == 2)
		return result_new(OUTCOME_SUCCEEDED);
	if (status / 100 == 3)
		return result_error(OUTCOME_UNRECOVERABLE,
		    "HTTP %ld; redirects are not followed, so give the final --url", status);
	if (status != 408 && status != 429 && status / 100 != 5)
		return result_error(OUTCOME_UNRECOVERABLE, "HTTP %ld", status);

	json_t *result = result_error(OUTCOME_FAILED, "HTTP %ld", status);

	curl.easy_getinfo(r->easy, CURLINFO_RETRY_AFTER, &seconds);
	if (seconds > 0)
		set_int(result, "retry_after_ms", MIN(seconds, DAY / SECOND) * SECOND);
	return result;
}

/* libcurl's details name the host at most, except when it is the URL that they are about. */
static json_t *
judge_failure(const struct request *r, CURLcode code)
{
	const char *why = r->error[0] ? r->error : curl.easy_strerror(code);

	if (code == CURLE_URL_MALFORMAT)
		return result_unstarted(OUTCOME_UNRECOVERABLE, "--url is not a valid URL");
	if (r->header_bytes > HEADERS_MAX)
		why = "the reply's headers are over 256 KiB";
	return result_error(OUTCOME_FAILED, "the request failed: %s%s", why,
	    code == CURLE_PEER_FAILED_VERIFICATION ?
		"; to trust a private authority, set SSL_CERT_FILE for the worker" :
		"");
}

static void
on_done(void *request, CURLcode code)
{
	struct request *r = request;
	long status = 0;

	curl.easy_getinfo(r->easy, CURLINFO_RESPONSE_CODE, &status);
	finish(r, code == CURLE_OK ? judge_reply(r, status) : judge_failure(r, code));
}

static void
on_timeout(evutil_socket_t fd, short what, void *request)
{
	struct request *r = request;

	finish(r, result_ended(OUTCOME_TIMED_OUT, r->attempt->job));
}

static size_t
on_body(char *data, size_t size, size_t count, void *request)
{
	struct request *r = request;

	if (count > 0)
		output_add(&r->output, STREAM_OUT, data, count);
	return count;
}

/* libcurl keeps every header in memory. */
static size_t
on_header(char *data, size_t size, size_t count, void *request)
{
	struct request *r = request;

	r->header_bytes += count;
	return r->header_bytes <= HEADERS_MAX ? count : 0;
}

static void
add_default_header(struct request *r, const char *name, const char *value)
{
	size_t len = strlen(name);

	for (const struct curl_slist *h = r->headers; h; h = h->next)
		if (g_ascii_strncasecmp(h->data, name, len) == 0 && strchr(":;", h->data[len]))
			return;

	g_autofree char *line = g_strconcat(name, ": ", value, NULL);

	r->headers = curl.slist_append(r->headers, line);
}

static void
set_headers(struct request *r, const json_t *job)
{
	const json_t *given = json_object_get(job, "headers");

	for (size_t i = 0; i < json_array_size(given); i++) {
		g_autofree char *line = g_strdup(json_string_value(json_array_get(given, i)));
		char *colon = strchr(g_strchomp(line), ':');

		/* To libcurl, "Name:" means to send none, and "Name;" an empty one. */
		if (colon && colon[1] == '\0')
			*colon = ';';
		r->headers = curl.slist_append(r->headers, line);
	}
	if (get_str(job, "http_key"))
		add_default_header(r, "Idempotency-Key", get_str(job, "http_key"));
	add_default_header(r, "Expect", "");
	curl.easy_setopt(r->easy, CURLOPT_HTTPHEADER, r->headers);
}

static void
set_method(CURL *easy, const json_t *job)
{
	static const char *const with_body[] = { "POST", "PUT", "PATCH", NULL };
	const json_t *body = json_object_get(job, "body");
	const char *method = get_str(job, "method");

	/* Many servers refuse these three without a Content-Length. */
	if (json_is_string(body) || (method && g_strv_contains(with_body, method))) {
		curl.easy_setopt(easy, CURLOPT_POSTFIELDSIZE, (long)json_string_length(body));
		curl.easy_setopt(
		    easy, CURLOPT_POSTFIELDS, json_is_string(body) ? json_string_value(body) : "");
	}
	if (g_strcmp0(method, "HEAD") == 0)
		curl.easy_setopt(easy, CURLOPT_NOBODY, 1L);
	else if (method)
		curl.easy_setopt(easy, CURLOPT_CUSTOMREQUEST, method);
}

static void
set_authorities(CURL *easy)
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

static void
configure(struct request *r, const json_t *job)
{
	CURL *easy = r->easy;

	curl.easy_setopt(easy, CURLOPT_PRIVATE, r);
	curl.easy_setopt(easy, CURLOPT_URL, get_str(job, "url"));
	curl.easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
	curl.easy_setopt(easy, CURLOPT_USERAGENT, "drover/" PACKAGE_VERSION);
	curl.easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
	curl.easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
	curl.easy_setopt(easy, CURLOPT_ERRORBUFFER, r->error);
	curl.easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
	curl.easy_setopt(easy, CURLOPT_WRITEDATA, r);
	curl.easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
	curl.easy_setopt(easy, CURLOPT_HEADERDATA, r);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
	/* Or ending a request would block the loop until its name lookup returns. */
	curl.easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
#endif
	/* When a reused connection closes with no reply, libcurl sends the request again. */
	curl.easy_setopt(easy, CURLOPT_FRESH_CONNECT, (long)get_bool(job, "at_most_once"));
	set_authorities(easy);
	set_method(easy, job);
	set_headers(r, job);
}

static bool
is_one_line(const json_t *text)
{
	return json_is_string(text) &&
	    strcspn(json_string_value(text), "\r\n") == json_string_length(text);
}

/* A submit refuses these too, but the store can be written by other means. */
static bool
has_line_break(const json_t *job)
{
	const json_t *headers = json_object_get(job, "headers");

	for (size_t i = 0; i < json_array_size(headers); i++)
		if (!is_one_line(json_array_get(headers, i)))
			return true;
	return (get_str(job, "method") && !is_one_line(json_object_get(job, "method"))) ||
	    (get_str(job, "http_key") && !is_one_line(json_object_get(job, "http_key")));
}

static json_t *
obstacle(const json_t *job)
{
	g_autoptr(GError) err = NULL;

	if (has_line_break(job))
		return result_unstarted(
		    OUTCOME_UNRECOVERABLE, "a header or the method holds a line break");
	if (!transfers_init(on_done, &err))
		return result_unstarted(OUTCOME_FAILED, "%s", err->message);
	if (!descriptors_take(DESCRIPTORS))
		return result_unstarted(
		    OUTCOME_INTERRUPTED, "cannot make a request: Too many open files");
	return NULL;
}

static void
http_start(struct attempt *a)
{
	json_t *result = obstacle(a->job);

	if (result) {
		attempt_finish(a, result);
		return;
	}

	struct request *r = a->state = g_new0(struct request, 1);
	int64_t timeout = get_int(a->job, "timeout_ms", 0);

	r->attempt = a;
	r->timeout = evtimer_new(worker.base, on_timeout, r);
	r->easy = curl.easy_init();
	output_open(&r->output, worker.dir, a->job);
	configure(r, a->job);
	if (timeout > 0)
		timer_set(r->timeout, timeout);
	if (!transfer_add(r->easy))
		finish(r, result_unstarted(OUTCOME_INTERRUPTED, "libcurl is out of memory"));
}

static void
http_stop(struct attempt *a, bool now)
{
	finish(a->state, result_ended(a->ending, a->job));
}

const struct kind http_kind = { "http", http_start, http_stop, transfers_free };
