#include "supervisord/jobs/params_body.h"

#include <string.h>

#define CONTENT_TYPE "Content-Type:"

static bool
is_request_with_params(const json_t *spec)
{
	return get_str(spec, "url") && json_object_get(spec, "params");
}

const char *
params_unsent_reason(const json_t *spec)
{
	const char *method = get_str(spec, "method");

	if (!is_request_with_params(spec))
		return NULL;
	if (json_object_get(spec, "body"))
		return "--params are not sent with a request that has a --body";
	if (!method || g_ascii_strcasecmp(method, "GET") == 0 ||
	    g_ascii_strcasecmp(method, "HEAD") == 0)
		return "--params are not sent with a GET or a HEAD; put them in the URL's query, "
		       "or "
		       "add --method POST to send them as JSON";
	return NULL;
}

static bool
has_content_type(const json_t *headers)
{
	for (size_t i = 0; i < json_array_size(headers); i++) {
		const char *header = json_string_value(json_array_get(headers, i));

		if (header && g_ascii_strncasecmp(header, CONTENT_TYPE, strlen(CONTENT_TYPE)) == 0)
			return true;
	}
	return false;
}

void
params_to_body(json_t *message)
{
	if (!is_request_with_params(message) || params_unsent_reason(message))
		return;

	g_autoptr(GString) body = g_string_new(NULL);
	json_t *headers = json_array();

	value_dump(body, json_object_get(message, "params"));
	json_object_set_new(message, "body", value_bytes(body->str, body->len));
	json_object_del(message, "params");
	json_array_extend(headers, json_object_get(message, "headers"));
	if (!has_content_type(headers))
		json_array_append_new(headers, value_str(CONTENT_TYPE " application/json"));
	json_object_set_new(message, "headers", headers);
}
