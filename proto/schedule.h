/* The keys of each request about schedules, and the checks that need no store. */
#pragma once

#include "proto/field.h"

#define SCHEDULE_MAX_ATTEMPTS 1 /* the default for its jobs, since the next tick is a retry */

enum overlap {
	OVERLAP_SKIP,
	OVERLAP_QUEUE,
	OVERLAP_ALLOW,
};

enum catch_up {
	CATCH_UP_NONE,
	CATCH_UP_LATEST,
	CATCH_UP_ALL,
};

extern const char *const overlap_names[];
extern const char *const catch_up_names[];

extern const struct field schedule_name_fields[];   /* get, pause, resume, run, remove, runs */
extern const struct field schedule_time_fields[];   /* set, next */
extern const struct field schedule_policy_fields[]; /* set, beside job_fields */
extern const struct field schedule_list_fields[];
extern const struct field schedule_runs_fields[];
extern const struct field schedule_next_fields[];
extern const struct field schedule_import_fields[];
extern const struct field schedule_entry_fields[]; /* an import's entry, with job_fields */

/* Checks that the keys together make a valid schedule.  Run fields_check() first. */
bool schedule_check(const json_t *args, GError **err);

/* The keys of a request that describe the job, and not the schedule. */
json_t *schedule_job(const json_t *args);

/* What an import's entry gives to its shell, whichever that is; or NULL. */
const char *schedule_entry_script(const json_t *entry);

/* The time and the command by which a crontab's line is known, without blanks that mean nothing. */
char *schedule_line_text(const char *expr, const json_t *job);

/* A name for an entry that is not in the set taken.  It hashes the source, time and command. */
char *schedule_entry_name(const json_t *entry, const char *source, GHashTable *taken);

/* The answer to schedule.next: an array of times. */
json_t *schedule_next_times(const json_t *args, GError **err);
