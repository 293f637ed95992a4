/*
 * This host's alerts, and the rows by which every host knows of them.  Through those, a job that
 * dies on a host with no [alert] section still reaches the alerts of the others.
 */
#pragma once

#include "supervisord/config/alert.h"
#include "supervisord/store/db.h"

/* For the loop's thread. */
void subscriptions_configure(GPtrArray *alerts); /* takes over the array */
GPtrArray *subscriptions_local(void);		 /* borrowed; it is replaced, and never edited */
bool subscribed_here(enum alert_event event);
void subscriptions_free(void);

/* For the writer: stores this host's alerts, and drops what no host's alerts want any more. */
void subscriptions_write(struct db *db, const GPtrArray *alerts);

/*
 * For the writer: false if it is certain that no alert wants an event, so none need be described.
 */
bool subscriptions_exist(struct db *db);
