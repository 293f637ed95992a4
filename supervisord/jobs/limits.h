/* A queue's pause and limits, and how many jobs they allow to start. */
#pragma once

#include "supervisord/store/db.h"

struct rate {
	const char *text; /* as it was typed, or NULL for no limit */
	int64_t count, period;
};

/* NULL and "none" are no limit.  The result borrows the text. */
struct rate rate_from_text(const char *text);

/* Its strings belong to the transaction. */
struct queue_limits {
	const char *queue;
	bool paused;
	int64_t max_running; /* 0 for no limit */
	const char *rate;    /* as it was typed, or NULL for no limit */
	int64_t rate_count, rate_period;
	int64_t group_max_running; /* these two hold for each group; see groups.h */
	struct rate group_rate;
	int64_t paused_at;     /* 0 if that is not known */
	const char *paused_by; /* or NULL */
};

/* By name, the queues that are paused or have a limit.  It belongs to the transaction. */
GTree *limits_read_all(struct db *db);

struct queue_limits limits_read(struct db *db, const char *queue);

/* Waits for the claims that are under way on any host, so that none commits after the change. */
struct queue_limits limits_read_for_update(struct db *db, const char *queue);
void limits_set_rate(struct queue_limits *limits, const char *rate); /* "none" lifts it */
void limits_write(struct db *db, const struct queue_limits *limits);

bool limits_are_for_groups(const struct queue_limits *limits); /* any of them; false for NULL */

struct allowance {
	int64_t jobs; /* that may start now; INT64_MAX if nothing limits them */
	enum {
		HELD_BY_NOTHING,
		HELD_BY_PAUSE,
		HELD_BY_MAX_RUNNING,
		HELD_BY_RATE,
		HELD_BY_GROUP_MAX_RUNNING,
		HELD_BY_GROUP_RATE
	} held;
	int64_t more_at;   /* when the rate will allow more, or 0 */
	const char *group; /* from group_allowance_of(): the group's name */
};

struct queue_usage {
	int64_t running;
	int64_t starts;	     /* within the period of its rate */
	int64_t first_start; /* of those; or now */
};

struct allowance limits_allowance_after(const struct queue_limits *limits, struct queue_usage used);

/* limits is NULL for a queue that has none.  tally is from tally_read(). */
struct allowance limits_allowance(
    struct db *db, const struct queue_limits *limits, const GArray *tally);

/* Counts jobs that have just started against the queue's rate. */
void limits_record_starts(struct db *db, const struct queue_limits *limits, int64_t started);
