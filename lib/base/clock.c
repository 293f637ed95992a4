#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"

static const struct unit {
	const char *name;
	int64_t ms;
} units[] = { { "w", 7 * DAY }, { "d", DAY }, { "h", HOUR }, { "m", MINUTE }, { "s", SECOND },
	{ "ms", 1 } };

static int64_t
read_clock(clockid_t clock)
{
	struct timespec ts;

	clock_gettime(clock, &ts);
	return ts.tv_sec * SECOND + ts.tv_nsec / 1000000;
}

int64_t
wall_now(void)
{
	return read_clock(CLOCK_REALTIME);
}

int64_t
steady_now(void)
{
	return read_clock(CLOCK_BOOTTIME);
}

struct timeval
to_timeval(int64_t ms)
{
	ms = MAX(ms, 0);
	return (struct timeval){ .tv_sec = ms / SECOND, .tv_usec = ms % SECOND * 1000 };
}

/* Reads one number and its unit, such as 1.5h.  Returns what follows, or NULL. */
static const char *
parse_term(const char *s, double *ms)
{
	size_t digits = strspn(s, G_CSET_DIGITS);

	if (digits > 0 && s[digits] == '.' && g_ascii_isdigit(s[digits + 1]))
		digits += 1 + strspn(s + digits + 1, G_CSET_DIGITS);

	g_autofree char *number = g_strndup(s, digits);
	const char *unit = s + digits + strspn(s + digits, " ");
	size_t len = strspn(unit, G_CSET_a_2_z G_CSET_A_2_Z);

	for (size_t i = 0; digits > 0 && i < G_N_ELEMENTS(units); i++) {
		if (len == strlen(units[i].name) &&
		    g_ascii_strncasecmp(unit, units[i].name, len) == 0) {
			*ms += g_ascii_strtod(number, NULL) * (double)units[i].ms;
			return unit + len + strspn(unit + len, " ");
		}
	}
	return NULL;
}

bool
duration_parse(const char *text, int64_t *ms, GError **err)
{
	double sum = 0;
	const char *rest = parse_term(text, &sum);

	while (rest && *rest)
		rest = parse_term(rest, &sum);
	if (!rest)
		return fail(err, ERR_INVALID,
		    "\"%s\" is not a duration; give a number and a unit, as in 500ms, 90s, 1h30m "
		    "or 7d",
		    text);
	if (sum > (double)DURATION_MAX)
		return fail(err, ERR_INVALID, "\"%s\" is too long; the most is 36500d", text);
	/* Do not round down to 0, which can mean "no limit". */
	*ms = sum > 0 && sum < 1 ? 1 : (int64_t)(sum * 2 + 1) / 2;
	return true;
}

struct clock_text
duration_text(int64_t ms)
{
	struct clock_text text;
	const struct unit *unit = &units[1]; /* weeks are read, but days are clearer */

	ms = MAX(ms, 0);
	if (ms < SECOND) {
		g_snprintf(text.s, sizeof text.s, ms > 0 ? "%" PRId64 "ms" : "%" PRId64 "s", ms);
		return text;
	}
	while (ms < unit->ms)
		unit++;

	int len = g_snprintf(text.s, sizeof text.s, "%" PRId64 "%s", ms / unit->ms, unit->name);
	int64_t rest = ms % unit->ms / unit[1].ms;

	if (rest > 0 && unit->ms > SECOND)
		g_snprintf(text.s + len, sizeof text.s - len, " %" PRId64 "%s", rest, unit[1].name);
	return text;
}

bool
time_parse(const char *text, int64_t *wall_ms, GError **err)
{
	g_autoptr(GString) full = g_string_new(text);

	g_string_ascii_up(full);
	if (full->len == strlen("2027-01-01"))
		g_string_append(full, "T00:00");
	if (full->len >= strlen("2027-01-01T00:00") && full->str[13] == ':' && full->str[16] != ':')
		g_string_insert(full, 16, ":00");

	/* Finding the local zone takes system calls, and our own times are in UTC. */
	g_autoptr(GTimeZone) local =
	    g_str_has_suffix(full->str, "Z") ? NULL : g_time_zone_new_local();
	g_autoptr(GDateTime) t = g_date_time_new_from_iso8601(full->str, local);

	if (!t)
		return fail(err, ERR_INVALID,
		    "\"%s\" is not a time; write it as 2027-01-31, \"2027-01-31 08:30\" or "
		    "2027-01-31T08:30:00Z",
		    text);
	*wall_ms = g_date_time_to_unix(t) * SECOND + g_date_time_get_microsecond(t) / 1000;
	return true;
}

struct clock_text
time_text(int64_t wall_ms)
{
	struct clock_text text;
	int fraction = (int)((wall_ms % SECOND + SECOND) % SECOND);
	time_t seconds = (wall_ms - fraction) / SECOND;
	struct tm tm = { 0 };

	gmtime_r(&seconds, &tm);
	g_snprintf(text.s, sizeof text.s, "%04d-%02d-%02dT%02d:%02d:%02d.%03dZ", tm.tm_year + 1900,
	    tm.tm_mon + 1, tm.tm_mday, tm.tm_hour, tm.tm_min, tm.tm_sec, fraction);
	return text;
}
