/* Clocks, durations and times, all in milliseconds. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/time.h>

#define SECOND INT64_C(1000)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)
#define DURATION_MAX (36500 * DAY)

/* Small enough to return by value: printf("%s", duration_text(ms).s). */
struct clock_text {
	char s[40];
};

int64_t wall_now(void);		       /* since the epoch; it jumps if the clock is set */
int64_t steady_now(void);	       /* since boot, suspend included; for deadlines */
struct timeval to_timeval(int64_t ms); /* a negative duration becomes zero */

bool duration_parse(const char *text, int64_t *ms, GError **err);
struct clock_text duration_text(int64_t ms); /* 250ms, 2m 5s */

/* Reads RFC 3339, a date, or a date and a time.  Without an offset it is in the local zone. */
bool time_parse(const char *text, int64_t *wall_ms, GError **err);
struct clock_text time_text(int64_t wall_ms); /* 2027-01-01T08:30:00.000Z */
