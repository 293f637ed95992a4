/* Doing what the followups of store/followup.h ask for. */
#pragma once

#include "supervisord/store/db.h"

/* Works through those that are due, but for no more than a few pages.  Returns how many. */
size_t followups_run(struct db *db);

/* The same, if this transaction has left any that it may do itself. */
void followups_run_own(struct db *db);
