/* A schedule's row in the store.  For the store threads. */
#pragma once

#include "lib/cron/cron.h"
#include "proto/schedule.h"
#include "supervisord/cron/template.h"
#include "supervisord/store/db.h"

/* Times are by the store's clock, and 0 if unset.  The struct owns its strings. */
struct schedule {
	/* As it was set. */
	char *name, *expr, *tz;
	char *overlap_name, *catch_up_name;
	char *source;	 /* the crontab that it was imported from, or NULL */
	char *boot_host; /* for @reboot: the host whose boots it follows */
	char *set_by;
	bool is_declared;	   /* by a host's file */
	bool has_declared_command; /* or URL, so its jobs go to the task that holds it */
	int64_t set_at;
	int64_t expect_success; /* the longest that it may go without a success, or 0 */

	/* Parsed from the row.  If that fails, error says why, and these must not be used. */
	struct cron *cron;
	enum overlap overlap;
	enum catch_up catch_up;
	struct job_template job; /* even then, it is either whole or empty */
	char *error;

	int64_t last_success_at; /* from its runs */

	/* What schedule_save() stores. */
	bool paused;
	int64_t next_at;      /* the first tick that is not yet in its runs */
	int64_t skips;	      /* ticks skipped since the last one that made a job */
	int64_t watched_from; /* --expect-success counts from here, until a run succeeds */
	int64_t alarm_at;     /* the --expect-success alarm cannot be due before this */
	int64_t
	    alarmed_for; /* schedule_no_success_since() at the last alarm, which is not repeated */
	int64_t not_before; /* its ticks cannot be made just now, so try again at this time */
	char *boot_id;	    /* for @reboot: the last boot that has been dealt with */
};

typedef struct schedule schedule_t; /* for g_autoptr() */

/* Takes a row of {{schedule_rows}}.  A schedule that cannot be parsed comes with its error set. */
schedule_t *schedule_from_row(struct db *db, const json_t *row);
void schedule_free(schedule_t *s);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(schedule_t, schedule_free)

/* Returns NULL, with an error, if there is no such schedule. */
schedule_t *schedule_read(struct db *db, const char *name, GError **err);

/* Also locks the row.  If another transaction has the lock, the op is run again later. */
schedule_t *schedule_read_for_update(struct db *db, const char *name, GError **err);

/* What this host's file has it run, or NULL if that does not declare it. */
const json_t *schedule_local_task(struct db *db, const schedule_t *s);

/* Fails, with a message for the user, if the schedule could not be parsed. */
bool schedule_check_readable(const schedule_t *s, GError **err);

void schedule_set_boot_id(schedule_t *s, const char *boot_id);
void schedule_save(struct db *db, const schedule_t *s);
void schedule_delete(struct db *db, const char *name, const struct peer *who);
void schedule_delete_keeping_runs(struct db *db, const char *name, const struct peer *who);

/* Adds a change to the audit log, and tells every host's timer about it. */
void schedule_changed(struct db *db, const char *name, const char *change, const struct peer *who);

/* The time from which --expect-success counts, and whether too long has passed since. */
int64_t schedule_no_success_since(const schedule_t *s);
bool schedule_is_overdue(const schedule_t *s, int64_t now);

/* The first tick of a schedule that is set now; 0 if it has none. */
int64_t schedule_first_tick(const struct cron *cron, int64_t now);
