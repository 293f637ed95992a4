/* The table of the socket's methods: what each takes, who may call it, and what handles it. */
#pragma once

#include "supervisord/control/access.h"

/* A method's flags are these and those of access.h. */
enum {
	METHOD_BULKY = 1 << 1, /* its answer may be large, or costly to make */
	METHOD_WAITS = 1 << 2, /* its answer may take any time */
};

struct method {
	const char *name;
	method_fn *handle;
	field_tables fields; /* NULL for a worker's, whose unknown keys are ignored */
	unsigned flags;
};

/* The methods that act on the supervisor as a whole, and so are implemented above control/. */
struct lifecycle_methods {
	method_fn *stop, *restart, *reload;
};

void methods_init(const struct lifecycle_methods *given);

/* Finds a method by name.  Fails unless the peer may call it and the arguments fit its fields. */
const struct method *method_for_request(
    const char *name, const struct peer *peer, json_t *args, GError **err);
