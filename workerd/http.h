/* Runs HTTP jobs.  They need no process: libcurl makes the requests in the worker's event loop. */
#pragma once

#include "workerd/attempt.h"

extern const struct kind http_kind;
