/*
 * Slows those who send wrong tokens or signatures.  A right one is never held back, since behind a
 * proxy all clients have one address.
 */
#pragma once

#include <glib.h>

#define THROTTLE_DELAY 500 /* before the refusal is sent */

/* Counts a failure, and returns the error to send: this one, or rate_limited after too many. */
GError *throttle_failure(const char *address, const GError *error);
void throttle_free(void);
