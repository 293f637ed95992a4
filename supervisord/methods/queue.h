/* What "queue.set" does on the writer, which a [queue] in the file needs too. */
#pragma once

#include "supervisord/store/db.h"

/* Fails if a host that is alive would not keep these limits. */
bool queue_may_be_set(struct db *db, const json_t *args, GError **err);

/* args are the request's keys.  who may be NULL.  Returns the reply. */
json_t *queue_set(struct db *db, const json_t *args, const struct peer *who);

/* This takes no lock. */
bool queue_set_would_change(struct db *db, const json_t *args);
