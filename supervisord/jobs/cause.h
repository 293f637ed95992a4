/*
 * The cause of a failure: one line that is the same for jobs that failed for the same reason.  It
 * is worked out when it is asked for, so it needs no column and covers the jobs of earlier
 * releases.
 */
#pragma once

#include "lib/base/value.h"

struct failure {
	const char *error;   /* the job's */
	bool error_has_code; /* an exit code, a signal or an HTTP status, which is worth keeping */
	const char *stderr_tail;
	size_t stderr_length;
	const json_t *argv; /* or NULL */
};

/* The line of stderr, or else of the error, that says what went wrong.  It may hold any bytes. */
char *failure_line(const struct failure *f);

/* That line in UTF-8, with N for each number and PATH for each path. */
char *failure_cause(const struct failure *f);
