/* Turns an HTTP request into a call of one of the supervisor's methods.  It decides no rights. */
#pragma once

#include <event2/http.h>

#include "lib/base/value.h"

struct api_call {
	char *method;
	json_t *args;
};

/* The token in the Authorization header, or NULL. */
const char *api_token(struct evhttp_request *req);

/* Whether the request may do without a token, because the supervisor will check its signature. */
bool api_is_signed_hook(struct evhttp_request *req);

bool api_read_call(struct evhttp_request *req, struct api_call *call, GError **err);
void api_call_clear(struct api_call *call);
