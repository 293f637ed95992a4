/* Creating and replacing schedules: for schedule.set, and for each line of an import. */
#pragma once

#include "supervisord/cron/schedule.h"
#include "supervisord/jobs/declaration.h"

/* A schedule as a client has asked for it, with the defaults filled in. */
struct definition {
	char *name, *expr, *tz;
	struct cron *cron;
	enum overlap overlap;
	enum catch_up catch_up;
	int64_t expect_success;
	struct job_template job;
	struct admission admission; /* a sample job, for checking that such jobs are allowed */
	const struct peer *who;
	const char *source; /* the crontab that it came from, or NULL; the caller sets it */

	/* For one from a host's file, in which case who is NULL. */
	const struct declaration *declaration;
	const char *boot_id; /* that host's, for @reboot; the caller sets it */
};

/* For the loop.  args has passed fields_check().  Clear the definition even after a failure. */
bool definition_init(
    struct definition *d, const json_t *args, const struct peer *who, GError **err);
void definition_clear(struct definition *d);

/* The same for a declared schedule, on any thread.  defaults are those of its task. */
bool definition_init_declared(struct definition *d, json_t *args, json_t *defaults,
    const struct declaration *declaration, GError **err);

/* For the writer.  Returns the schedule as it is now stored, or NULL after a fault. */
schedule_t *definition_store(struct db *db, const struct definition *d);
