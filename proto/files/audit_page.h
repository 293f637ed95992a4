/* Reads the audit log backwards, a page at a time, at a cost that does not grow with its size. */
#pragma once

#include "lib/base/value.h"

/* Returns {events, next}, the newest first.  A page may be short, or empty, and yet have a next. */
json_t *audit_page_read(const char *dir, const json_t *args, GError **err);
