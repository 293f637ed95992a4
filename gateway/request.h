/* The parts of an HTTP request. */
#pragma once

#include <event2/http.h>

const char *request_header(struct evhttp_request *req, const char *name); /* or NULL */
const char *request_path(struct evhttp_request *req);			  /* still escaped */
const char *request_body(struct evhttp_request *req, size_t *length);
