/*
 * The secret with which a job of another user proves which attempt it is.  It is an HMAC of the
 * attempt's ids, under a key in run/, so it needs no storing and outlives the supervisor.
 */
#pragma once

#include <stdbool.h>

#include "supervisord/pool/leftovers.h"

/* Recovery must have run, since the store's id is part of it. */
char *secret_of_attempt(struct attempt_id id);
bool secret_matches(const char *secret, struct attempt_id id);
