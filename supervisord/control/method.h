/* A row of the method table. */
#pragma once

#include "supervisord/control/access.h"
#include "supervisord/remote/rights.h"

/* A method's flags are these and those of access.h. */
enum {
	METHOD_BULKY = 1 << 1,	     /* its answer may be large, or costly to make */
	METHOD_WAITS = 1 << 2,	     /* its answer may take any time */
	METHOD_FIRST = 1 << 3,	     /* only as the first request of a connection */
	METHOD_AWAITS_JOBS = 1 << 4, /* a job that calls it may be part of a deadlock */
};

struct method {
	const char *name;
	method_fn *handle;
	field_tables fields; /* NULL for a worker's, whose unknown keys are ignored */
	unsigned flags;
	struct remote_rights remote;
};
