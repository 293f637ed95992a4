/* A parsed cron expression, and finding its ticks.  Times are milliseconds since the epoch. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define CRON_NEVER INT64_MAX
#define CRON_LAST_DAY 0 /* the value of L among the days of the month */

enum cron_kind {
	CRON_CALENDAR,
	CRON_EVERY,
	CRON_REBOOT,
};

enum cron_field {
	CRON_MINUTE,
	CRON_HOUR,
	CRON_DAY,
	CRON_MONTH,
	CRON_WEEKDAY,
	CRON_FIELDS
};

struct cron {
	enum cron_kind kind;
	int64_t period;		     /* of @every */
	uint64_t match[CRON_FIELDS]; /* bit n for the value n; Sunday is 0 */
	bool starred[CRON_FIELDS];   /* the field starts with * or ? */
	GTimeZone *zone;
	int64_t delay; /* of every tick; see cron_set_jitter() */
};

/* Returns the first tick after that time, from which @every counts; CRON_NEVER for @reboot. */
int64_t cron_next(const struct cron *cron, int64_t after);

/* The first tick of an expression that takes effect at that time. */
int64_t cron_first(const struct cron *cron, int64_t now);

/*
 * Moves *tick forward by at most max ticks, but not past until, and returns how many it moved.  It
 * skips whole days at a time, so that years of ticks are cheap.
 */
int64_t cron_advance(const struct cron *cron, int64_t *tick, int64_t until, int64_t max);
