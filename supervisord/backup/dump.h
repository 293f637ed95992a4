/* Making a backup. */
#pragma once

#include "supervisord/store/db.h"

/*
 * Writes all that the transaction sees to a pipe, in constant memory, and returns {jobs}.  It takes
 * no lock that a writer waits for.  Check the db for a fault too.
 */
json_t *dump_store(struct db *db, int fd, GError **err);
