/* Turning ticks into jobs.  For the writer; the caller has locked the schedule's row. */
#pragma once

#include "supervisord/cron/schedule.h"

/*
 * Makes or skips the ticks that are due, raises the --expect-success alarm if it is due, and saves
 * the schedule.  up_since is when this supervisor started, by the store's clock.
 */
void fire_due(struct db *db, schedule_t *s, int64_t up_since);

/* Runs an @reboot schedule for a boot that it has not seen yet, and saves it. */
void fire_boot(struct db *db, schedule_t *s, const char *boot_id);

/* Runs the schedule now, for schedule.run.  Returns the same answer as a submit. */
json_t *fire_by_hand(struct db *db, const schedule_t *s, const struct peer *who, GError **err);

/* Records all ticks up to now as skipped, and moves next_at past them. */
void skip_due_ticks(struct db *db, schedule_t *s, const char *reason);
