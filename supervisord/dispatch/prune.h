/* Deleting finished jobs and their output, at a client's request or when retention has passed. */
#pragma once

#include "supervisord/store/db.h"

/* These answer the request.  The first takes over ids, and deletes all of them or none. */
void prune_ids(struct request *req, GArray *ids);
void prune_older_than(struct request *req, int64_t age, bool dry_run);

/* Call it once a second. */
void retention_tick(void);

/* The hook is called on the writer's thread, to delete other history from before that time. */
typedef void retention_hook(struct db *db, int64_t before);
void retention_set_hook(retention_hook *hook);
