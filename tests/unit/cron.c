/* Cron expressions, against known answers and against a walk of the C library's clock. */
#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/cron/cron.h"
#include "lib/cron/zone.h"
#include "proto/schedule.h"
#include "tests/unit/unit.h"

#define WALK (4 * DAY)

/* Changes of half an hour, of two, at midnight, in Ramadan, and of a whole day (Apia, 2011). */
static const char *const zones[] = { "UTC", "America/New_York", "Europe/Berlin", "Europe/Dublin",
	"Australia/Lord_Howe", "America/Santiago", "America/Havana", "Antarctica/Troll",
	"Africa/Casablanca", "Asia/Kathmandu", "Pacific/Chatham", "Pacific/Apia", "America/Nuuk",
	"Asia/Jerusalem", "Africa/Cairo" };

static void
set_host_zone(const char *name)
{
	g_setenv("TZ", name, TRUE);
	tzset();
}

static int64_t
at(const char *text)
{
	int64_t ms = 0;

	ck_assert(time_parse(text, &ms, NULL));
	return ms;
}

START_TEST(known_answers)
{
	g_autofree char *path =
	    g_build_filename(g_getenv("srcdir"), "tests/cases/cron-next.jsonl", NULL);
	g_auto(GStrv) lines = text_read_lines(path, NULL);

	set_host_zone(zones[_i]);
	ck_assert(lines != NULL && g_strv_length(lines) >= 94);
	for (char **line = lines; *line != NULL && **line != '\0'; line++) {
		g_autoptr(json_t) args = json_loads(*line, 0, NULL);
		g_autoptr(GError) err = NULL;
		json_t *want = json_object_get(args, "next");

		set_int(args, "count", (int64_t)json_array_size(want));
		g_autoptr(json_t) got = schedule_next_times(args, &err);
		if (want == NULL)
			ck_assert_msg(g_error_matches(err, DROVER_ERROR, ERR_INVALID), "%s", *line);
		else
			ck_assert_msg(json_equal(got, want), "%s: %s", *line, json_dumps(got, 0));
	}
}
END_TEST

/* An expression made at random, with what it means worked out apart from the parser. */
struct sample {
	GString *expr;
	bool match[CRON_FIELDS][60];
	bool starred[CRON_FIELDS];
};

static void
random_field(GRand *rand, struct sample *s, enum cron_field field)
{
	static const int low[] = { 0, 0, 1, 1, 0 }, high[] = { 59, 23, 31, 12, 7 };
	static const double star_odds[] = { 0.2, 0.2, 0.7, 0.9, 0.7 };
	int items = g_rand_int_range(rand, 1, 4);

	s->starred[field] = g_rand_double(rand) < star_odds[field];
	for (int i = 0; i < items; i++) {
		/* Clocks change in the small hours. */
		int top = field == CRON_HOUR && g_rand_boolean(rand) ? 3 : high[field];
		int first = g_rand_int_range(rand, low[field], top + 1), last = first;
		int step = g_rand_int_range(rand, 0, 3) == 0 ? g_rand_int_range(rand, 2, 8) : 1;

		if (i == 0 && s->starred[field]) {
			first = low[field];
			last = high[field];
			g_string_append_printf(s->expr, " */%d", step);
		} else if (g_rand_boolean(rand)) {
			last = g_rand_int_range(rand, first, top + 1);
			g_string_append_printf(
			    s->expr, "%c%d-%d/%d", i ? ',' : ' ', first, last, step);
		} else {
			g_string_append_printf(s->expr, "%c%d", i ? ',' : ' ', first);
		}
		for (int n = first; n <= last; n += step)
			s->match[field][field == CRON_WEEKDAY ? n % 7 : n] = true;
	}
}

static bool
sample_matches(const struct sample *s, int64_t local)
{
	time_t seconds = local / SECOND;
	struct tm tm;

	gmtime_r(&seconds, &tm);
	bool day = s->match[CRON_DAY][tm.tm_mday], weekday = s->match[CRON_WEEKDAY][tm.tm_wday];
	return s->match[CRON_MINUTE][tm.tm_min] && s->match[CRON_HOUR][tm.tm_hour] &&
	    s->match[CRON_MONTH][tm.tm_mon + 1] &&
	    (s->starred[CRON_DAY] || s->starred[CRON_WEEKDAY] ? day && weekday : day || weekday);
}

static int64_t
libc_offset(int64_t t)
{
	time_t seconds = t / SECOND;
	struct tm tm;

	return localtime_r(&seconds, &tm)->tm_gmtoff * SECOND;
}

/* A minute from 2011 to 2060, shortly before a change of the clocks if one comes within a year. */
static int64_t
random_start(GRand *rand)
{
	int64_t t = at("2011-01-01T00:00:00Z") + g_rand_int_range(rand, 0, 49 * 365) * DAY;

	for (int i = 0; i < 366 && libc_offset(t + DAY) == libc_offset(t); i++)
		t += DAY;
	return t - g_rand_int_range(rand, -1440, 2 * 1440) * MINUTE;
}

/* A schedule of fixed times fires when the clock first reaches or passes one of them. */
static GArray *
walk(const struct sample *s, int64_t start)
{
	GArray *ticks = g_array_new(FALSE, FALSE, sizeof(int64_t));
	bool follows = s->starred[CRON_MINUTE] || s->starred[CRON_HOUR];
	int64_t reached = start - DAY + libc_offset(start - DAY);

	for (int64_t t = start - DAY; t <= start + WALK; t += MINUTE) {
		int64_t local = t + libc_offset(t);
		bool fires = follows && sample_matches(s, local);

		for (; !follows && reached < local; reached += MINUTE)
			fires |= sample_matches(s, reached + MINUTE);
		if (fires && t > start)
			g_array_append_val(ticks, t);
	}
	return ticks;
}

START_TEST(agrees_with_a_walk_of_the_clock)
{
	const char *seed = g_getenv("SEED");
	g_autoptr(GRand) rand =
	    g_rand_new_with_seed(_i + 100 * (seed ? strtoul(seed, NULL, 10) : 1));
	unsigned compared = 0;

	set_host_zone(zones[_i]);
	for (int round = 0; round < 40; round++) {
		g_autoptr(GString) expr = g_string_new(NULL);
		struct sample s = { expr };

		for (int field = 0; field < CRON_FIELDS; field++)
			random_field(rand, &s, field);

		int64_t start = random_start(rand), tick = start;
		g_autoptr(GArray) want = walk(&s, start);
		g_autoptr(cron_t) cron = cron_parse(expr->str, zones[_i], NULL);
		g_autofree char *label =
		    g_strdup_printf("'%s' in %s from %s", expr->str, zones[_i], time_text(start).s);

		if (cron == NULL) {
			ck_assert_msg(want->len == 0, "%s was refused", label);
			continue;
		}
		for (unsigned i = 0; i < want->len; i++, compared++) {
			tick = cron_next(cron, tick);
			if (tick != g_array_index(want, int64_t, i))
				ck_abort_msg("%s: tick %u is %s", label, i, time_text(tick).s);
		}
		ck_assert_msg(cron_next(cron, tick) > start + WALK, "%s fires too often", label);

		int64_t max = g_rand_int_range(rand, 0, 2 * (int)want->len + 2);
		int64_t count = MIN(max, (int64_t)want->len);

		tick = start;
		ck_assert_msg(cron_advance(cron, &tick, start + WALK, max) == count, "%s", label);
		ck_assert_int_eq(tick, count > 0 ? g_array_index(want, int64_t, count - 1) : start);
	}
	ck_assert_uint_gt(compared, 100);
}
END_TEST

START_TEST(counts_years_of_ticks)
{
	g_autoptr(cron_t) minutes = cron_parse("* * * * *", "Europe/Berlin", NULL);
	g_autoptr(cron_t) seconds = cron_parse("@every 1s", "UTC", NULL);
	int64_t from = at("1990-01-01T00:00:00Z"), until = at("2030-01-01T00:00:00Z"), tick = from;

	ck_assert_int_eq(cron_advance(minutes, &tick, until, INT64_MAX), (until - from) / MINUTE);
	ck_assert_int_eq(tick, until);
	tick = from;
	ck_assert_int_eq(
	    cron_advance(seconds, &tick, until + 999, INT64_MAX), (until - from) / SECOND);
	ck_assert_int_eq(tick, until);
}
END_TEST

static const struct {
	const char *expr, *next;
} spellings[] = {
	{ " 0\t9  * * FRI-sun ", "2027-01-01T09:00:00Z" },
	{ "0 0 1 February ?", "2027-02-01T00:00:00Z" },
	{ "50/5 * * * *", "2026-12-30T22:50:00Z" },
	{ "*/60 * * * *", "2026-12-30T23:00:00Z" },
	{ "0 0 29 2 */7", "2032-02-29T00:00:00Z" },
	{ "0 0 30 2 mon", "2027-02-01T00:00:00Z" },
	{ "@Midnight", "2026-12-31T00:00:00Z" },
	{ "@annually", "2027-01-01T00:00:00Z" },
	{ "@every  1h30m", "2026-12-31T00:17:00Z" },
};

START_TEST(other_spellings)
{
	g_autoptr(cron_t) cron = cron_parse(spellings[_i].expr, "utc", NULL);

	ck_assert_ptr_nonnull(cron);
	ck_assert_int_eq(cron_next(cron, at("2026-12-30T22:47:00Z")), at(spellings[_i].next));
}
END_TEST

static const struct {
	const char *expr, *zone, *says;
} refusals[] = {
	{ "", "UTC", "0 fields" },
	{ "0 0 0 * * *", "UTC", "6 fields" },
	{ "1,,2 * * * *", "UTC", "bad minute \"\"" },
	{ "-1 * * * *", "UTC", "bad minute \"-1\"" },
	{ "0 24 * * *", "UTC", "bad hour \"24\": use 0 to 23" },
	{ "0 0 0 * *", "UTC", "day of the month" },
	{ "0 0 L-2 * *", "UTC", "day of the month" },
	{ "L 0 * * *", "UTC", "bad minute" },
	{ "45~15 0 * * *", "UTC", "runs backwards" },
	{ "0~60 0 * * *", "UTC", "bad minute" },
	{ "0\u00a00 * * *", "UTC", "no-break space" },
	{ "0 0 * mon *", "UTC", "bad month" },
	{ "0 0 * * 8", "UTC", "day of the week" },
	{ "0 22-2 * * *", "UTC", "write 22-23,0-2" },
	{ "*/ * * * *", "UTC", "bad step" },
	{ "*/99999999999999999999 * * * *", "UTC", "bad step" },
	{ "* 2 8-14 3 */7", "America/New_York", "never fires" },
	{ "@every", "UTC", "needs a duration" },
	{ "@every 5", "UTC", "5" },
	{ "@every 999ms", "UTC", "the least is 1s" },
	{ "@daily 5", "UTC", "unknown schedule" },
	{ "@daily", "", "unknown time zone" },
	{ "@daily", "+02:00", "unknown time zone" },
	{ "@daily", "Europe", "unknown time zone" },
	{ "@daily", "leapseconds", "unknown time zone" },
	{ "@daily", "localtime", "unknown time zone" },
	{ "@daily", "/etc/localtime", "unknown time zone" },
	{ "@daily", "Europe/../UTC", "unknown time zone" },
};

START_TEST(refusals_name_the_cause)
{
	g_autoptr(GError) err = NULL;

	ck_assert_ptr_null(cron_parse(refusals[_i].expr, refusals[_i].zone, &err));
	ck_assert_msg(strstr(err->message, refusals[_i].says) != NULL, "%s", err->message);
}
END_TEST

static const struct {
	const char *tz, *name;
} host_zones[] = {
	{ "Asia/Tokyo", "Asia/Tokyo" },
	{ ":Asia/Tokyo", "Asia/Tokyo" },
	{ ":/usr/share/zoneinfo/posix/Asia/Tokyo", "Asia/Tokyo" },
	{ "", "UTC" },
	{ "JST-9", NULL },
};

START_TEST(the_hosts_zone_has_a_name)
{
	set_host_zone(host_zones[_i].tz);
	g_autofree char *name = zone_of_host();
	ck_assert_pstr_eq(name, host_zones[_i].name);
}
END_TEST

START_TEST(l_is_the_last_day_of_the_month)
{
	g_autoptr(cron_t) cron = cron_parse("0 0 15,l * *", "UTC", NULL);

	ck_assert_int_eq(cron_next(cron, at("2028-02-15T00:00:00Z")), at("2028-02-29T00:00:00Z"));
	ck_assert_int_eq(cron_next(cron, at("2027-02-15T00:00:00Z")), at("2027-02-28T00:00:00Z"));
	ck_assert_int_eq(cron_next(cron, at("2027-02-28T00:00:00Z")), at("2027-03-15T00:00:00Z"));
}
END_TEST

START_TEST(a_tilde_is_one_value_that_the_name_picks)
{
	uint64_t minutes = 0, weekdays = 0;

	for (int i = 0; i < 200; i++) {
		g_autofree char *name = g_strdup_printf("s%d", i);
		g_autoptr(cron_t) cron = cron_parse_for(name, "15~20 ~/6 * * ~", "UTC", NULL);

		ck_assert_int_eq(__builtin_popcountll(cron->match[CRON_MINUTE]), 1);
		ck_assert_int_eq(__builtin_popcountll(cron->match[CRON_HOUR]), 4);
		minutes |= cron->match[CRON_MINUTE];
		weekdays |= cron->match[CRON_WEEKDAY];
	}
	ck_assert_uint_eq(minutes, 0x3f << 15);
	ck_assert_uint_eq(weekdays, 0x7f);
}
END_TEST

START_TEST(jitter_moves_every_tick_alike)
{
	g_autoptr(cron_t) plain = cron_parse("*/20 1-3,23 * * *", "Europe/Berlin", NULL);
	g_autoptr(cron_t) moved = cron_parse("*/20 1-3,23 * * *", "Europe/Berlin", NULL);
	int64_t from = at("2027-03-20T12:00:00Z"), until = from + 300 * DAY;

	cron_set_jitter(moved, "backup", 5 * HOUR);
	ck_assert(moved->delay > HOUR && moved->delay <= 5 * HOUR);

	int64_t tick = cron_first(plain, from), late = cron_first(moved, from);

	ck_assert_int_eq(late, tick + moved->delay);
	ck_assert_int_eq(cron_advance(moved, &late, until + moved->delay, INT64_MAX),
	    cron_advance(plain, &tick, until, INT64_MAX));
	ck_assert_int_eq(late, tick + moved->delay);
}
END_TEST

void
add_tests(TCase *tc)
{
	tcase_add_test(tc, l_is_the_last_day_of_the_month);
	tcase_add_test(tc, a_tilde_is_one_value_that_the_name_picks);
	tcase_add_test(tc, jitter_moves_every_tick_alike);
	tcase_add_loop_test(tc, known_answers, 0, 3);
	tcase_add_loop_test(tc, agrees_with_a_walk_of_the_clock, 0, G_N_ELEMENTS(zones));
	tcase_add_test(tc, counts_years_of_ticks);
	tcase_add_loop_test(tc, other_spellings, 0, G_N_ELEMENTS(spellings));
	tcase_add_loop_test(tc, refusals_name_the_cause, 0, G_N_ELEMENTS(refusals));
	tcase_add_loop_test(tc, the_hosts_zone_has_a_name, 0, G_N_ELEMENTS(host_zones));
}
