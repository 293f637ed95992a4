/*
 * Reconciling the attempts that are known here with those that the store says run here.  This is
 * needed at the start, when a worker reports an attempt that is not known, and after each new
 * connection to the store, which may be to a replica that has missed commits.
 */
#pragma once

#include <stdbool.h>

void recovery_run(void);

/* No job may be claimed before it has. */
bool recovery_has_run(void);

/* What tells this store from any other.  It is known once recovery has run. */
const char *recovery_store_id(void);
