/* Restoring a backup. */
#pragma once

#include "supervisord/store/db.h"

/*
 * Reads a backup from a pipe into a store that has no jobs, in constant memory.  Unless resume is
 * set, it pauses the queues and schedules in the name of user.  Returns the result of the method.
 * After an error or a fault, the transaction must be rolled back.
 */
json_t *restore_store(struct db *db, int fd, bool resume, const char *user, GError **err);
