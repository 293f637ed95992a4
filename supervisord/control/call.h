/* A request, from its arrival until it is answered. */
#pragma once

#include "proto/wire.h"
#include "supervisord/base/request.h"
#include "supervisord/control/load.h"

struct caller {
	struct peer peer; /* first, so that a peer can be cast to its caller */
	struct load load;
	bool has_called;

	/* Called once for each request, which by then has left the load. */
	void (*reply)(
	    struct caller *caller, uint32_t id, const json_t *result, const GError *error);
};

/* Calls the message's method, or replies with why it cannot.  It may take the message's body. */
void call_start(struct caller *caller, struct message *msg);
