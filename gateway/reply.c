#include "gateway/reply.h"

#include <event2/buffer.h>

#include "lib/base/error.h"

static const int statuses[] = {
	[ERR_INVALID] = 400,
	[ERR_UNAUTHORIZED] = 401,
	[ERR_FORBIDDEN] = 403,
	[ERR_NOT_FOUND] = 404,
	[ERR_UNKNOWN_METHOD] = 404,
	[ERR_LOCK_IN_USE] = 409,
	[ERR_QUEUE_FULL] = 409,
	[ERR_WRONG_STATE] = 409,
	[ERR_TOO_LARGE] = 413,
	[ERR_RATE_LIMITED] = 429,
	[ERR_STORE_UNAVAILABLE] = 503,
	[ERR_NOT_RUNNING] = 503,
	[ERR_NOT_READY] = 503,
	[ERR_TIMEOUT] = 504,
	[ERR_OUTCOME_UNKNOWN] = 504,
};

void
reply_json(struct evhttp_request *req, int status, const json_t *value)
{
	struct evkeyvalq *headers = evhttp_request_get_output_headers(req);
	g_autoptr(GString) body = g_string_new(NULL);

	value_dump(body, value);
	g_string_append_c(body, '\n');
	evhttp_add_header(headers, "Content-Type", "application/json");
	evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
	evhttp_add_header(headers, "Cache-Control", "no-store");
	evbuffer_add(evhttp_request_get_output_buffer(req), body->str, body->len);
	evhttp_send_reply(req, status, status == 429 ? "Too Many Requests" : NULL, NULL);
}

void
reply_error(struct evhttp_request *req, const GError *error)
{
	struct evkeyvalq *headers = evhttp_request_get_output_headers(req);
	g_autoptr(json_t) body = json_pack("{so}", "error", error_to_json(error));
	int status = (size_t)error->code < G_N_ELEMENTS(statuses) ? statuses[error->code] : 0;

	if (status == 401)
		evhttp_add_header(headers, "WWW-Authenticate", "Bearer");
	if (status == 429)
		evhttp_add_header(headers, "Retry-After", "60");
	reply_json(req, status ? status : 500, body);
}
