#include "gateway/api.h"

#include <event2/buffer.h>
#include <string.h>

#include "lib/base/error.h"

#define SIGNATURE_HEADER "X-Hub-Signature-256"

static const char *
header(struct evhttp_request *req, const char *name)
{
	return evhttp_find_header(evhttp_request_get_input_headers(req), name);
}

static const char *
path_of(struct evhttp_request *req)
{
	const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(req));

	return path ? path : "";
}

static const char *
body_of(struct evhttp_request *req, size_t *length)
{
	struct evbuffer *body = evhttp_request_get_input_buffer(req);

	*length = evbuffer_get_length(body);
	return *length > 0 ? (const char *)evbuffer_pullup(body, -1) : "";
}

const char *
api_token(struct evhttp_request *req)
{
	static const char scheme[] = "Bearer ";
	const char *value = header(req, "Authorization");

	if (!value || g_ascii_strncasecmp(value, scheme, strlen(scheme)) != 0)
		return NULL;
	return value + strlen(scheme) + strspn(value + strlen(scheme), " ");
}

bool
api_is_signed_hook(struct evhttp_request *req)
{
	return g_str_has_prefix(path_of(req), "/hooks/") && header(req, SIGNATURE_HEADER);
}

static bool
read_openapi(struct evhttp_request *req, const char *rest, struct api_call *call, GError **err)
{
	*call = (struct api_call){ g_strdup("openapi"), json_object() };
	return true;
}

static bool
read_method(struct evhttp_request *req, const char *name, struct api_call *call, GError **err)
{
	size_t length;
	const char *body = body_of(req, &length);
	json_error_t error;

	/* These need a connection that lasts. */
	if (strcmp(name, "auth") == 0 || g_str_has_prefix(name, "worker."))
		return fail(
		    err, ERR_FORBIDDEN, "%s is not offered over HTTP; use rpc_listen", name);
	call->method = g_strdup(name);
	call->args = length == 0 ?
	    json_object() :
	    json_loadb(
		body, length, JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, &error);
	if (!call->args)
		return fail(err, ERR_INVALID, "the body is not JSON: line %d, column %d: %s",
		    error.line, error.column, error.text);
	return json_is_object(call->args) ||
	    fail(err, ERR_INVALID, "the body must be a JSON object with the keys of %s", name);
}

static bool
read_hook(struct evhttp_request *req, const char *task, struct api_call *call, GError **err)
{
	size_t length;
	const char *body = body_of(req, &length);

	*call = (struct api_call){ g_strdup("hook"), json_object() };
	set_str(call->args, "task", task);
	set_str(call->args, "signature", header(req, SIGNATURE_HEADER));
	set_str(call->args, "idempotency_key", header(req, "Idempotency-Key"));
	json_object_set_new(call->args, "body", value_bytes(body, length));
	return true;
}

static const struct route {
	enum evhttp_cmd_type verb;
	const char *prefix;
	bool takes_name; /* in the rest of the path */
	bool (*read)(
	    struct evhttp_request *req, const char *rest, struct api_call *call, GError **err);
} routes[] = {
	{ EVHTTP_REQ_GET, "/api/openapi.json", false, read_openapi },
	{ EVHTTP_REQ_POST, "/api/", true, read_method },
	{ EVHTTP_REQ_POST, "/hooks/", true, read_hook },
};

bool
api_read_call(struct evhttp_request *req, struct api_call *call, GError **err)
{
	g_autofree char *path = g_uri_unescape_string(path_of(req), NULL);

	for (size_t i = 0; path && i < G_N_ELEMENTS(routes); i++) {
		const struct route *r = &routes[i];

		if (r->verb == evhttp_request_get_command(req) &&
		    g_str_has_prefix(path, r->prefix) &&
		    r->takes_name == (path[strlen(r->prefix)] != '\0'))
			return r->read(req, path + strlen(r->prefix), call, err);
	}
	return fail(err, ERR_NOT_FOUND,
	    "there are POST /api/METHOD, POST /hooks/TASK and GET /api/openapi.json");
}

void
api_call_clear(struct api_call *call)
{
	g_clear_pointer(&call->method, g_free);
	g_clear_pointer(&call->args, json_decref);
}
