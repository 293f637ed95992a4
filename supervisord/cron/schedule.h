/* A schedule's row, on a store thread. */
#pragma once

#include "lib/cron/cron.h"
#include "proto/schedule.h"
#include "supervisord/store/db.h"

/* Times are by the store's clock, and 0 if unset. */
struct schedule {
	json_t *row; /* by column; the strings below point into it */
	const char *name;
	const char *boot_id; /* of @reboot: the last boot that is accounted for */

	/* If any of these cannot be read, error says why and none may be used. */
	struct cron *cron;
	enum overlap overlap;
	enum catch_up catch_up;
	json_t *template; /* see template.h */
	char *error;

	int64_t expect_success;
	int64_t last_success_at;

	/* What schedule_save() stores. */
	bool paused;
	int64_t next_at;      /* the first tick that is not in its runs */
	int64_t skips;	      /* since the last tick that made a job */
	int64_t watched_from; /* --expect-success counts from here, until a run succeeds */
	int64_t alarm_at;     /* no alarm can be due before this */
	int64_t alarmed_for;  /* the start of the last spell without success that was reported */
	int64_t not_before;   /* it cannot be served just now; look again then */
};

typedef struct schedule schedule_t;

schedule_t *schedule_from_row(struct db *db, json_t *row);
void schedule_free(schedule_t *s);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(schedule_t, schedule_free)

schedule_t *schedule_read(struct db *db, const char *name, GError **err);

/* Locks the row.  If someone else has, the transaction steps out, to be tried again. */
schedule_t *schedule_take(struct db *db, const char *name, GError **err);
void schedule_save(struct db *db, const schedule_t *s);
void schedule_delete(struct db *db, const char *name, const struct peer *who);

/* Notes a change for the audit log, and for every host's timer. */
void schedule_changed(struct db *db, const char *name, const char *change, const struct peer *who);

/* Since when it has been without success, as --expect-success counts. */
int64_t schedule_dry_since(const schedule_t *s);
bool schedule_is_overdue(const schedule_t *s, int64_t now);

/* Its first tick, were it set now; 0 if it has none. */
int64_t schedule_first_tick(const struct cron *cron, int64_t now);

/* As schedule.get shows it. */
json_t *schedule_to_json(struct db *db, const schedule_t *s);
