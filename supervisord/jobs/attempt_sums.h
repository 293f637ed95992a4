/*
 * The sums that "stats" reads: attempts by name and quarter of an hour.  They are written with the
 * attempts, so that nobody has to read a day's worth of those.
 */
#pragma once

#include "supervisord/store/job.h"

GHashTable *attempt_sums_new(void);
void attempt_sums_add(GHashTable *sums, const char *name, enum outcome outcome, int64_t duration);
void attempt_sums_write(struct db *db, GHashTable *sums);
