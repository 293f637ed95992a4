/*
 * Finding an expression's ticks.  A "local" time is what the zone's clocks show, counted as if it
 * were UTC.  The zone is only ever asked for its offset at an instant, which has one answer.
 */
#include "lib/cron/ticks.h"

#include "lib/base/clock.h"

/* The rarest date, 29 February on a given weekday, can be forty years away. */
#define SEARCH_LIMIT (DAY * 366 * 41)
#define EPOCH_JULIAN 719163
#define LAST_TIME (INT64_C(253402300799) * SECOND) /* the end of the year 9999 */

static int
interval_at(const struct cron *cron, int64_t t)
{
	return g_time_zone_find_interval(cron->zone, G_TIME_TYPE_UNIVERSAL, t / SECOND);
}

static int64_t
offset_at(const struct cron *cron, int64_t t)
{
	return g_time_zone_get_offset(cron->zone, interval_at(cron, t)) * SECOND;
}

/* Returns the zone's first change in (after, until], or CRON_NEVER. */
static int64_t
next_offset_change(const struct cron *cron, int64_t after, int64_t until)
{
	int interval = interval_at(cron, after);

	if (interval_at(cron, until) == interval)
		return CRON_NEVER;
	/* A zone changes at a whole second. */
	after -= after % SECOND;
	until -= until % SECOND;
	while (until - after > SECOND) {
		int64_t middle = after + (until - after) / SECOND / 2 * SECOND;

		if (interval_at(cron, middle) == interval)
			after = middle;
		else
			until = middle;
	}
	return until;
}

/* True if the clocks have been set back, and are showing this local time for the second time. */
static bool
is_repeated_time(const struct cron *cron, int64_t t)
{
	int64_t earlier = offset_at(cron, t - DAY);
	int64_t setback = earlier - offset_at(cron, t);

	return setback > 0 && offset_at(cron, t - setback) == earlier;
}

static bool
field_matches(const struct cron *cron, enum cron_field field, int64_t value)
{
	return (cron->match[field] >> value & 1) != 0;
}

/* As in cron(8), if both the day and the weekday are restricted, either may match. */
static bool
day_matches(const struct cron *cron, const GDate *date)
{
	bool day = field_matches(cron, CRON_DAY, g_date_get_day(date)) ||
	    (field_matches(cron, CRON_DAY, CRON_LAST_DAY) && g_date_is_last_of_month(date));
	bool weekday = field_matches(cron, CRON_WEEKDAY, g_date_get_weekday(date) % 7);

	if (cron->starred[CRON_DAY] || cron->starred[CRON_WEEKDAY])
		return day && weekday;
	return day || weekday;
}

/* Returns 0 if this day matches.  A month that cannot is passed over at once. */
static int
days_to_skip(const struct cron *cron, int64_t local)
{
	GDate date;

	g_date_clear(&date, 1);
	g_date_set_julian(&date, EPOCH_JULIAN + local / DAY);

	GDateMonth month = g_date_get_month(&date);

	if (field_matches(cron, CRON_MONTH, month))
		return !day_matches(cron, &date);
	return g_date_get_days_in_month(month, g_date_get_year(&date)) - g_date_get_day(&date) + 1;
}

/* Returns the first local time, from this one on, that matches the expression. */
static int64_t
next_match(const struct cron *cron, int64_t local, int64_t limit)
{
	local = (MAX(local, 0) + MINUTE - 1) / MINUTE * MINUTE;
	while (local <= limit) {
		int days = days_to_skip(cron, local);

		if (days > 0)
			local += days * DAY - local % DAY;
		else if (!field_matches(cron, CRON_HOUR, local % DAY / HOUR))
			local += HOUR - local % HOUR;
		else if (!field_matches(cron, CRON_MINUTE, local % HOUR / MINUTE))
			local += MINUTE;
		else
			return local;
	}
	return CRON_NEVER;
}

static int64_t
next_by_calendar(const struct cron *cron, int64_t after)
{
	/* A fixed time of day fires exactly once, even if the clocks skip or repeat it. */
	bool fixed_time = !cron->starred[CRON_MINUTE] && !cron->starred[CRON_HOUR];
	int64_t limit = MIN(after + SEARCH_LIMIT, LAST_TIME);
	int64_t from = after + 1;

	/*
	 * Each pass looks for a match as if the offset at `after` never changed.  If it changes
	 * before that match, the next pass starts from the change.
	 */
	for (;;) {
		int64_t offset = offset_at(cron, after);
		int64_t local = next_match(cron, from + offset, limit);

		if (local == CRON_NEVER)
			return CRON_NEVER;

		int64_t tick = local - offset;
		int64_t change = next_offset_change(cron, after, tick);

		if (change != CRON_NEVER) {
			if (fixed_time && local < change + offset_at(cron, change))
				return change; /* the clocks jump over it */
			after = from = change;
		} else if (fixed_time && is_repeated_time(cron, tick)) {
			after = tick;
			from = tick + 1;
		} else {
			return tick;
		}
	}
}

int64_t
cron_next(const struct cron *cron, int64_t after)
{
	if (cron->kind == CRON_REBOOT || after > LAST_TIME - cron->period)
		return CRON_NEVER;
	if (cron->kind == CRON_EVERY)
		return after + cron->period;

	int64_t tick = next_by_calendar(cron, MAX(after - cron->delay, 0));

	return tick != CRON_NEVER ? tick + cron->delay : CRON_NEVER;
}

/* A time that has passed makes no tick, even if its delay has not: it may have had one already. */
int64_t
cron_first(const struct cron *cron, int64_t now)
{
	return cron_next(cron, now + cron->delay);
}

static int64_t
lowest_value(uint64_t match)
{
	return __builtin_ctzll(match);
}

static int64_t
highest_value(uint64_t match)
{
	return 63 - __builtin_clzll(match);
}

int64_t
cron_advance(const struct cron *cron, int64_t *tick, int64_t until, int64_t max)
{
	int64_t moved = 0;

	if (cron->kind == CRON_REBOOT || until <= *tick)
		return 0;
	if (cron->kind == CRON_EVERY) {
		moved = MIN((until - *tick) / cron->period, max);
		*tick += moved * cron->period;
		return moved;
	}

	uint64_t hours = cron->match[CRON_HOUR], minutes = cron->match[CRON_MINUTE];
	int64_t first_tick_of_day = lowest_value(hours) * HOUR + lowest_value(minutes) * MINUTE;
	int64_t first_to_last =
	    highest_value(hours) * HOUR + highest_value(minutes) * MINUTE - first_tick_of_day;
	int64_t later_ticks_in_day =
	    (int64_t)__builtin_popcountll(hours) * __builtin_popcountll(minutes) - 1;

	while (moved < max) {
		int64_t next = cron_next(cron, *tick);

		if (next == CRON_NEVER || next > until)
			break;
		*tick = next;
		moved++;

		/* From a day's first tick go straight to its last, unless the clocks change. */
		int64_t due = next - cron->delay;

		if (later_ticks_in_day <= max - moved && first_to_last <= until - next &&
		    (due + offset_at(cron, due)) % DAY == first_tick_of_day &&
		    interval_at(cron, due - DAY) == interval_at(cron, due + DAY)) {
			*tick += first_to_last;
			moved += later_ticks_in_day;
		}
	}
	return moved;
}
