#include "gateway/api.h"

#include <string.h>

#include "gateway/request.h"
#include "lib/base/error.h"

#define SIGNATURE_HEADER "X-Hub-Signature-256"

const char *
api_token(struct evhttp_request *req)
{
	static const char scheme[] = "Bearer ";
	const char *value = request_header(req, "Authorization");

	if (!value || g_ascii_strncasecmp(value, scheme, strlen(scheme)) != 0)
		return NULL;
	return value + strlen(scheme) + strspn(value + strlen(scheme), " ");
}

bool
api_is_signed_hook(struct evhttp_request *req)
{
	return g_str_has_prefix(request_path(req), "/hooks/") &&
	    request_header(req, SIGNATURE_HEADER);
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
	const char *body = request_body(req, &length);
	json_error_t error = { 0 };

	/* These need a connection that lasts, or would show a cookie to scripts. */
	if (strcmp(name, "auth") == 0 || g_str_has_prefix(name, "worker.") ||
	    g_str_has_prefix(name, "session."))
		return fail(err, ERR_FORBIDDEN,
		    "%s is not offered under /api/; see drover-gateway(8)", name);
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
	const char *body = request_body(req, &length);

	*call = (struct api_call){ g_strdup("hook"), json_object() };
	set_str(call->args, "task", task);
	set_str(call->args, "signature", request_header(req, SIGNATURE_HEADER));
	set_str(call->args, "idempotency_key", request_header(req, "Idempotency-Key"));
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
	g_autofree char *path = g_uri_unescape_string(request_path(req), NULL);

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
