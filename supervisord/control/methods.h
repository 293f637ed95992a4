/* The table of the socket's methods: what each takes, who may call it, and what handles it. */
#pragma once

#include "supervisord/control/method.h"

/* The methods that act on the supervisor as a whole, and so are implemented above control/. */
struct lifecycle_methods {
	method_fn *stop, *restart, *reload, *web;
};

void methods_init(const struct lifecycle_methods *given);

/* Finds a method by name.  Fails unless the peer may call it and the arguments fit its fields. */
const struct method *method_for_request(
    const char *name, const struct peer *peer, json_t *args, GError **err);
