#include "gateway/request.h"

#include <event2/buffer.h>

const char *
request_header(struct evhttp_request *req, const char *name)
{
	return evhttp_find_header(evhttp_request_get_input_headers(req), name);
}

const char *
request_path(struct evhttp_request *req)
{
	const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(req));

	return path ? path : "";
}

const char *
request_body(struct evhttp_request *req, size_t *length)
{
	struct evbuffer *body = evhttp_request_get_input_buffer(req);

	*length = evbuffer_get_length(body);
	return *length > 0 ? (const char *)evbuffer_pullup(body, -1) : "";
}
