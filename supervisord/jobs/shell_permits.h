/*
 * A record of where shell jobs are allowed, and have been.  A stored shell job that no worker
 * allows is made dead, so that it cannot run by surprise when they are allowed later.  But one that
 * was there while a worker allowed it is wanted, and must outlast a start without the setting.
 *
 * Each host has a permit for each queue in which its workers allow shell jobs.  When none does any
 * more, the permit is closed: it covers only the jobs that exist at that moment.
 */
#pragma once

#include "supervisord/jobs/local_host.h"

/* The queues in which this host's workers allow shell jobs, sorted; "" stands for all. */
char **shell_permits_wanted(local_host_t *local);

/* Opens the permits that this host's workers call for, and closes its others. */
void shell_permits_update(struct db *db);

/* The jobs of this lane that have ids up to the result were allowed. */
int64_t shell_permits_last_job(struct db *db, const struct lane *lane);
