#include "workerd/http.h"

#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/timer.h"
#include "workerd/curl.h"
#include "workerd/descriptors.h"
#include "workerd/output.h"
#include "workerd/result.h"
#include "workerd/worker.h"

#define HEADERS_MAX (256 << 10)

/* The most that a request has open: the resolver's pair and its query, or a socket and a file. */
#define DESCRIPTORS_PER_REQUEST 3

/* What job.run says of the request.  A value that the job does not have is NULL. */
struct http_options {
	const char *url;
	const json_t *method, *idempotency_key, *body; /* strings */
	const json_t *headers;			       /* a list of "Name: value" strings */
	bool at_most_once;
};

struct request {
	struct attempt *attempt;
	CURL *easy;
	struct curl_slist *headers;
	struct event *timeout;
	struct output output;
	size_t header_bytes;
	char error[CURL_ERROR_SIZE];
};

static const json_t *
string_or_null(const json_t *map, const char *key)
{
	const json_t *value = json_object_get(map, key);

	return json_is_string(value) ? value : NULL;
}

static struct http_options
read_options(const struct job_run *job)
{
	return (struct http_options){
		.url = job->url,
		.method = string_or_null(job->message, "method"),
		.idempotency_key = string_or_null(job->message, "http_key"),
		.body = string_or_null(job->message, "body"),
		.headers = json_object_get(job->message, "headers"),
		.at_most_once = get_bool(job->message, "at_most_once"),
	};
}

/* Frees the request, and finishes its attempt with this result. */
static void
finish_request(struct request *r, json_t *result)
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
	descriptors_release(DESCRIPTORS_PER_REQUEST);
	attempt_finish(r->attempt, result);
	g_free(r);
}

/* Only 408, 429 and 5xx are worth a retry. */
static json_t *
result_from_status(const struct request *r, long status)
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

/*
 * A URL may hold a secret.  libcurl's messages name only the host, except for a malformed URL, so
 * that message is replaced.
 */
static json_t *
result_from_curl_error(const struct request *r, CURLcode code)
{
	const char *why = r->error[0] ? r->error : curl.easy_strerror(code);

	if (code == CURLE_URL_MALFORMAT)
		return result_not_started(OUTCOME_UNRECOVERABLE, "--url is not a valid URL");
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
	finish_request(
	    r, code == CURLE_OK ? result_from_status(r, status) : result_from_curl_error(r, code));
}

static void
on_timeout(evutil_socket_t fd, short what, void *request)
{
	struct request *r = request;

	finish_request(r, result_stopped(OUTCOME_TIMED_OUT, &r->attempt->job));
}

static size_t
on_body(char *data, size_t size, size_t count, void *request)
{
	struct request *r = request;

	if (count > 0)
		output_add(&r->output, STREAM_OUT, data, count);
	return count;
}

/* Limits the size of the headers, because libcurl keeps them all in memory. */
static size_t
on_header(char *data, size_t size, size_t count, void *request)
{
	struct request *r = request;

	r->header_bytes += count;
	return r->header_bytes <= HEADERS_MAX ? count : 0;
}

/* Adds a header unless the job has given one of that name. */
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
set_headers(struct request *r, const struct http_options *options)
{
	const json_t *given = options->headers;
	const char *key = json_string_value(options->idempotency_key);

	for (size_t i = 0; i < json_array_size(given); i++) {
		g_autofree char *line = g_strdup(json_string_value(json_array_get(given, i)));
		char *colon = strchr(g_strchomp(line), ':');

		/* To libcurl, "Name:" means to send none, and "Name;" an empty one. */
		if (colon && colon[1] == '\0')
			*colon = ';';
		r->headers = curl.slist_append(r->headers, line);
	}
	if (key)
		add_default_header(r, "Idempotency-Key", key);
	/* Stop libcurl from waiting for "100 Continue" before it sends a large body. */
	add_default_header(r, "Expect", "");
	curl.easy_setopt(r->easy, CURLOPT_HTTPHEADER, r->headers);
}

static void
set_method(CURL *easy, const struct http_options *options)
{
	static const char *const with_body[] = { "POST", "PUT", "PATCH", NULL };
	const json_t *body = options->body;
	const char *method = json_string_value(options->method);

	/* Many servers refuse these three without a Content-Length. */
	if (body || (method && g_strv_contains(with_body, method))) {
		curl.easy_setopt(easy, CURLOPT_POSTFIELDSIZE, (long)json_string_length(body));
		curl.easy_setopt(easy, CURLOPT_POSTFIELDS, body ? json_string_value(body) : "");
	}
	if (g_strcmp0(method, "HEAD") == 0)
		curl.easy_setopt(easy, CURLOPT_NOBODY, 1L);
	else if (method)
		curl.easy_setopt(easy, CURLOPT_CUSTOMREQUEST, method);
}

static void
configure_request(struct request *r, const struct http_options *options)
{
	CURL *easy = r->easy;

	curl.easy_setopt(easy, CURLOPT_PRIVATE, r);
	curl_set_url(easy, options->url);
	curl.easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
	curl.easy_setopt(easy, CURLOPT_ERRORBUFFER, r->error);
	curl.easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
	curl.easy_setopt(easy, CURLOPT_WRITEDATA, r);
	curl.easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
	curl.easy_setopt(easy, CURLOPT_HEADERDATA, r);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
	/* Without this, ending a request blocks the loop until its name lookup returns. */
	curl.easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
#endif
	/* If a reused connection closes with no reply, libcurl would send the request again. */
	curl.easy_setopt(easy, CURLOPT_FRESH_CONNECT, (long)options->at_most_once);
	set_method(easy, options);
	set_headers(r, options);
}

static bool
is_one_line(const json_t *text)
{
	return json_is_string(text) &&
	    strcspn(json_string_value(text), "\r\n") == json_string_length(text);
}

/*
 * A line break would inject a header.  A submit refuses one too, but the store can be written by
 * other means.
 */
static bool
has_line_break(const struct http_options *options)
{
	const json_t *headers = options->headers;

	for (size_t i = 0; i < json_array_size(headers); i++)
		if (!is_one_line(json_array_get(headers, i)))
			return true;
	return (options->method && !is_one_line(options->method)) ||
	    (options->idempotency_key && !is_one_line(options->idempotency_key));
}

/*
 * Checks the options, loads libcurl and reserves descriptors.  Returns NULL on success, and
 * otherwise the result of the attempt.
 */
static json_t *
prepare_to_start(const struct http_options *options)
{
	g_autoptr(GError) err = NULL;

	if (has_line_break(options))
		return result_not_started(
		    OUTCOME_UNRECOVERABLE, "a header or the method holds a line break");
	if (!transfers_init(on_done, &err))
		return result_not_started(OUTCOME_FAILED, "%s", err->message);
	if (!descriptors_reserve(DESCRIPTORS_PER_REQUEST))
		return result_not_started(
		    OUTCOME_INTERRUPTED, "cannot make a request: Too many open files");
	return NULL;
}

static bool
http_can_run(const struct job_run *job)
{
	return job->url != NULL;
}

static void
http_start(struct attempt *a)
{
	struct http_options options = read_options(&a->job);
	json_t *result = prepare_to_start(&options);

	if (result) {
		attempt_finish(a, result);
		return;
	}

	struct request *r = a->kind_state = g_new0(struct request, 1);

	r->attempt = a;
	r->timeout = evtimer_new(worker.base, on_timeout, r);
	r->easy = curl.easy_init();
	output_open(&r->output, worker.dir, &a->job);
	configure_request(r, &options);
	if (a->job.timeout_ms > 0)
		timer_set(r->timeout, a->job.timeout_ms);
	if (!transfer_add(r->easy))
		finish_request(
		    r, result_not_started(OUTCOME_INTERRUPTED, "libcurl is out of memory"));
}

static void
http_stop(struct attempt *a, bool now)
{
	finish_request(a->kind_state, result_stopped(a->stop_outcome, &a->job));
}

const struct kind http_kind = { "http", http_can_run, http_start, http_stop, transfers_free };
