/* One check, as doctor and smoke report it. */
#pragma once

#include "lib/base/value.h"

/* {name, status, message}.  A status is "ok", "warn" or "fail"; a message has a line a finding. */
json_t *check_new(const char *name, const char *status, const char *message);
