/* Turning ticks into jobs, on the writer's thread.  The caller has the schedule's row locked. */
#pragma once

#include "supervisord/cron/schedule.h"

/* Deals with all that is due, and saves it.  Ticks from before up_since met no supervisor here. */
void fire_due(struct db *db, schedule_t *s, int64_t up_since);

/* For an @reboot schedule, in a boot that is new to it; and saves it. */
void fire_boot(struct db *db, schedule_t *s, const char *boot_id);

/* For schedule.run: the answer, as submit gives it. */
json_t *fire_by_hand(struct db *db, const schedule_t *s, const struct peer *who, GError **err);

/* Records the ticks until now as skipped, and moves past them. */
void fire_pass_over(struct db *db, schedule_t *s, const char *reason);
