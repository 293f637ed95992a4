/* Answers to HTTP requests.  Each request gets exactly one, even if its client has gone. */
#pragma once

#include <event2/http.h>

#include "lib/base/value.h"

void reply_json(struct evhttp_request *req, int status, const json_t *value);
void reply_error(struct evhttp_request *req, const GError *error);
