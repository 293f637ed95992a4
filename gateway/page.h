/* The dashboard's files.  They are the same for everyone, so they need no session. */
#pragma once

#include <event2/http.h>
#include <stdbool.h>

/* Answers a GET and returns true, if it is for one of them. */
bool page_serve(struct evhttp_request *req);
