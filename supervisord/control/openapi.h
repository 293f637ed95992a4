/* Describes the HTTP API, from the method table. */
#pragma once

#include "supervisord/control/method.h"

/* url is where clients reach it, or NULL for where they found the description. */
json_t *openapi_document(const struct method *methods, size_t count, const char *url);
