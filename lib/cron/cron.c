#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/cron/cron.h"
#include "lib/cron/zone.h"

/*
 * The year 2032, a leap year, which keeps the search short.  An expression with no tick after it
 * never fires under today's zone rules.
 */
#define SOME_FUTURE_TIME (INT64_C(1956528000) * SECOND)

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
	[CRON_DAY] = { "day of the month", 1, 31, NULL, " or L" },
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

/* A number that looks random.  It must never change, since hosts and releases have to agree. */
static uint64_t
number_for(const char *name, const char *purpose)
{
	g_autofree char *text = g_strconcat(purpose, "\n", name, NULL);
	g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);

	digest[16] = '\0';
	return g_ascii_strtoull(digest, NULL, 16);
}

struct range {
	int first, last;
};

/* Either text may be NULL, which leaves that end as it is. */
static bool
parse_ends(
    const struct column *col, const char *first, const char *last, struct range *r, GError **err)
{
	if ((first != NULL && !parse_value(col, first, &r->first, err)) ||
	    (last != NULL && !parse_value(col, last, &r->last, err)))
		return false;
	if (col->names == weekdays && r->last == 0 && r->first > 0)
		r->last = 7; /* fri-sun */
	return r->first <= r->last ||
	    fail(err, ERR_INVALID, "the range %s-%s for the %s runs backwards: write %d-%d,%d-%d",
		first, last, col->title, r->first, col->max, col->min, r->last);
}

/* Reads a star, N, N-M or A~B.  For the last, *pick is set. */
static bool
parse_range(
    const struct column *col, char *item, bool has_step, struct range *r, bool *pick, GError **err)
{
	const char *last = cut_at(item, '~');

	*r = (struct range){ col->min, col->max };
	*pick = last != NULL;
	if (*pick) {
		r->last -= col->names == weekdays && *item == '\0'; /* Sunday counts once */
		return parse_ends(
		    col, *item != '\0' ? item : NULL, *last != '\0' ? last : NULL, r, err);
	}
	if (strcmp(item, "*") == 0 || strcmp(item, "?") == 0)
		return true;
	last = item[0] != '-' ? cut_at(item, '-') : NULL;
	return parse_ends(col, item, last != NULL || has_step ? last : item, r, err);
}

/* One item of a list, with or without a step.  It is cut up in place. */
static bool
parse_item(const struct column *col, char *item, const char *name, uint64_t *match, GError **err)
{
	if (col == &columns[CRON_DAY] && g_ascii_strcasecmp(item, "L") == 0) {
		*match |= UINT64_C(1) << CRON_LAST_DAY;
		return true;
	}

	const char *step_text = cut_at(item, '/');
	struct range r;
	guint64 step = 1;
	bool pick;

	if (!parse_range(col, item, step_text != NULL, &r, &pick, err))
		return false;
	if (step_text != NULL &&
	    !g_ascii_string_to_unsigned(step_text, 10, 1, INT32_MAX, &step, NULL))
		return fail(err, ERR_INVALID,
		    "bad step \"%s\" for the %s: use a whole number from 1", step_text, col->title);
	/* With a step, what is picked is where the steps start. */
	if (pick) {
		guint64 size = r.last - r.first + 1;

		step = step_text != NULL ? MIN(step, size) : size;
		r.first += (int)(number_for(name, col->title) % step);
	}
	for (guint64 n = r.first; n <= (guint64)r.last; n += step)
		*match |= UINT64_C(1) << (col->names == weekdays ? n % 7 : n);
	return true;
}

static bool
parse_calendar(struct cron *cron, const char *name, const char *expr, GError **err)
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

			if (!parse_item(&columns[i], item, name, &cron->match[i], err))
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
			return parse_calendar(cron, "", nicknames[i].expr, err);
	return fail(err, ERR_INVALID,
	    "unknown schedule \"%s\": use @hourly, @daily, @weekly, @monthly, @yearly, @reboot or "
	    "@every DURATION",
	    expr);
}

const char *
cron_find_no_break_space(const char *text)
{
	static const char *const spaces[] = { "\u00a0", "\u2007", "\u202f" };
	const char *first = g_utf8_validate(text, -1, NULL) ? NULL : strchr(text, '\xa0');

	for (size_t i = 0; i < G_N_ELEMENTS(spaces); i++) {
		const char *found = strstr(text, spaces[i]);

		if (found != NULL && (first == NULL || found < first))
			first = found;
	}
	return first;
}

void
cron_set_jitter(struct cron *cron, const char *name, int64_t most)
{
	int64_t unit = most >= 10 * SECOND ? SECOND : 1;

	cron->delay = (int64_t)(number_for(name, "jitter") % (uint64_t)(most / unit + 1)) * unit;
}

struct cron *
cron_parse(const char *expr, const char *zone, GError **err)
{
	return cron_parse_for("", expr, zone, err);
}

struct cron *
cron_parse_for(const char *name, const char *expr, const char *zone, GError **err)
{
	g_autoptr(cron_t) cron = g_new0(struct cron, 1);
	g_autofree char *text = g_strstrip(g_strdup(expr));

	cron->zone = zone_open(zone, err);
	if (cron->zone == NULL)
		return NULL;
	if (cron_find_no_break_space(text) != NULL) {
		fail(err, ERR_INVALID, "\"%s\" has a no-break space; type plain spaces", text);
		return NULL;
	}
	if (!(text[0] == '@' ? parse_nickname(cron, text, err) :
			       parse_calendar(cron, name, text, err)))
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
