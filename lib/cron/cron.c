#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/cron/cron.h"
#include "lib/cron/zone.h"

/* The year 2030.  An expression with no tick after it never fires under today's zone rules. */
#define SOME_FUTURE_TIME (INT64_C(1893456000) * SECOND)

static const char *const months[] = { "january", "february", "march", "april", "may", "june",
	"july", "august", "september", "october", "november", "december", NULL };
static const char *const weekdays[] = { "sunday", "monday", "tuesday", "wednesday", "thursday",
	"friday", "saturday", NULL };

static const struct column {
	const char *title;
	int min, max;
	const char *const *names; /* of the values, starting at min */
	const char *hint;
} columns[CRON_FIELDS] = {
	[CRON_MINUTE] = { "minute", 0, 59, NULL, "" },
	[CRON_HOUR] = { "hour", 0, 23, NULL, "" },
	[CRON_DAY] = { "day of the month", 1, 31, NULL, "" },
	[CRON_MONTH] = { "month", 1, 12, months, " or jan to dec" },
	[CRON_WEEKDAY] = { "day of the week", 0, 7, weekdays, " or sun to sat" },
};

static const struct {
	const char *name, *expr;
} nicknames[] = {
	{ "@yearly", "0 0 1 1 *" },
	{ "@annually", "0 0 1 1 *" },
	{ "@monthly", "0 0 1 * *" },
	{ "@weekly", "0 0 * * 0" },
	{ "@daily", "0 0 * * *" },
	{ "@midnight", "0 0 * * *" },
	{ "@hourly", "0 * * * *" },
};

static GPtrArray *
split_words(const char *text)
{
	GPtrArray *words = g_ptr_array_new_with_free_func(g_free);

	for (text += strspn(text, " \t"); *text != '\0'; text += strspn(text, " \t")) {
		size_t len = strcspn(text, " \t");

		g_ptr_array_add(words, g_strndup(text, len));
		text += len;
	}
	return words;
}

/* Ends the text at a separator, and returns what followed it, or NULL. */
static char *
cut_at(char *text, char separator)
{
	char *rest = strchr(text, separator);

	if (rest != NULL)
		*rest++ = '\0';
	return rest;
}

static bool
parse_value(const struct column *col, const char *text, int *value, GError **err)
{
	guint64 n;

	for (int i = 0; col->names != NULL && col->names[i] != NULL; i++) {
		if (strlen(text) >= 3 &&
		    g_ascii_strncasecmp(text, col->names[i], strlen(text)) == 0) {
			*value = col->min + i;
			return true;
		}
	}
	if (!g_ascii_string_to_unsigned(text, 10, col->min, col->max, &n, NULL))
		return fail(err, ERR_INVALID, "bad %s \"%s\": use %d to %d%s", col->title, text,
		    col->min, col->max, col->hint);
	*value = (int)n;
	return true;
}

/* One item of a list: a star, N or N-M, with or without a step.  It is cut up in place. */
static bool
parse_range(const struct column *col, char *item, uint64_t *match, GError **err)
{
	const char *step_text = cut_at(item, '/');
	int first = col->min, last = col->max;
	guint64 step = 1;

	if (strcmp(item, "*") != 0 && strcmp(item, "?") != 0) {
		const char *last_text = item[0] != '-' ? cut_at(item, '-') : NULL;

		if (!parse_value(col, item, &first, err))
			return false;
		if (last_text != NULL && !parse_value(col, last_text, &last, err))
			return false;
		if (last_text == NULL && step_text == NULL)
			last = first;
		if (col->names == weekdays && last == 0 && first > 0)
			last = 7; /* fri-sun */
		if (last < first)
			return fail(err, ERR_INVALID,
			    "the range %s-%s for the %s runs backwards: write %d-%d,%d-%d", item,
			    last_text, col->title, first, col->max, col->min, last);
	}
	if (step_text != NULL &&
	    !g_ascii_string_to_unsigned(step_text, 10, 1, INT32_MAX, &step, NULL))
		return fail(err, ERR_INVALID,
		    "bad step \"%s\" for the %s: use a whole number from 1", step_text, col->title);

	for (guint64 n = first; n <= (guint64)last; n += step)
		*match |= UINT64_C(1) << (col->names == weekdays ? n % 7 : n);
	return true;
}

static bool
parse_calendar(struct cron *cron, const char *expr, GError **err)
{
	g_autoptr(GPtrArray) words = split_words(expr);

	if (words->len != CRON_FIELDS)
		return fail(err, ERR_INVALID,
		    "\"%s\" has %u field%s, not five: minute, hour, day of the month, month and "
		    "day of the week, as in '30 2 * * mon'",
		    expr, words->len, plural(words->len));

	for (int i = 0; i < CRON_FIELDS; i++) {
		char *item = words->pdata[i];

		cron->starred[i] = item[0] == '*' || item[0] == '?';
		while (item != NULL) {
			char *rest = cut_at(item, ',');

			if (!parse_range(&columns[i], item, &cron->match[i], err))
				return false;
			item = rest;
		}
	}
	if (cron_next(cron, SOME_FUTURE_TIME) == CRON_NEVER)
		return fail(err, ERR_INVALID,
		    "\"%s\" never fires: there is no such date and time; check the day and the "
		    "month",
		    expr);
	return true;
}

static bool
parse_every(struct cron *cron, const char *period, GError **err)
{
	cron->kind = CRON_EVERY;
	if (period[0] == '\0')
		return fail(err, ERR_INVALID, "@every needs a duration, as in '@every 90s'");
	if (!duration_parse(period, &cron->period, err))
		return false;
	if (cron->period < SECOND)
		return fail(err, ERR_INVALID, "@every %s is too often: the least is 1s", period);
	return true;
}

static bool
parse_nickname(struct cron *cron, const char *expr, GError **err)
{
	size_t len = strcspn(expr, " \t");

	if (len == strlen("@every") && g_ascii_strncasecmp(expr, "@every", len) == 0)
		return parse_every(cron, expr + len + strspn(expr + len, " \t"), err);
	if (g_ascii_strcasecmp(expr, "@reboot") == 0) {
		cron->kind = CRON_REBOOT;
		return true;
	}
	for (size_t i = 0; i < G_N_ELEMENTS(nicknames); i++)
		if (g_ascii_strcasecmp(expr, nicknames[i].name) == 0)
			return parse_calendar(cron, nicknames[i].expr, err);
	return fail(err, ERR_INVALID,
	    "unknown schedule \"%s\": use @hourly, @daily, @weekly, @monthly, @yearly, @reboot or "
	    "@every DURATION",
	    expr);
}

struct cron *
cron_parse(const char *expr, const char *zone, GError **err)
{
	g_autoptr(cron_t) cron = g_new0(struct cron, 1);
	g_autofree char *text = g_strstrip(g_strdup(expr));

	cron->zone = zone_open(zone, err);
	if (cron->zone == NULL)
		return NULL;
	if (!(text[0] == '@' ? parse_nickname : parse_calendar)(cron, text, err))
		return NULL;
	return g_steal_pointer(&cron);
}

void
cron_free(struct cron *cron)
{
	if (cron != NULL && cron->zone != NULL)
		g_time_zone_unref(cron->zone);
	g_free(cron);
}
