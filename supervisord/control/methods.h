/* The table of methods. */
#pragma once

#include "proto/field.h"
#include "supervisord/base/request.h"

enum {
	METHOD_OWNER = 1 << 0, /* only for the supervisor's user and root */
	METHOD_BULKY = 1 << 1, /* its answer may be large, or costly to make */
	METHOD_WAITS = 1 << 2, /* its answer may take any time */
};

struct method {
	const char *name;
	method_fn *handle;
	field_tables fields; /* NULL for a worker's, whose unknown keys are ignored */
	unsigned flags;
};

/* The method, if there is one, this peer may call it, and these are its arguments. */
const struct method *method_admit(
    const char *name, const struct peer *peer, json_t *args, GError **err);
