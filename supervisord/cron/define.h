/* Creating and replacing schedules: for schedule.set, and for each line of an import. */
#pragma once

#include "supervisord/cron/template.h"

struct definition {
	json_t *args; /* with the zone and the defaults filled in */
	struct cron *cron;
	json_t *template;
	struct admission admission;
	const struct peer *who;
	const char *source; /* the crontab that it came from, or NULL */
};

/* From fields that have been checked, on the loop's thread.  Clear it even after a failure. */
bool definition_init(
    struct definition *d, const json_t *args, const struct peer *who, GError **err);
void definition_clear(struct definition *d);

/* Returns the schedule as it now stands.  NULL only after a fault. */
schedule_t *definition_store(struct db *db, const struct definition *d);
