/* Durations and times, as they are typed and as they are shown. */
#include "lib/base/clock.h"
#include "tests/unit/unit.h"

#define NEW_YEAR (INT64_C(1798761600) * SECOND) /* 2027, in UTC */
#define REFUSED INT64_MIN

struct reading {
	const char *text;
	int64_t ms;
};

static const struct reading durations[] = { { "0s", 0 }, { "500ms", 500 }, { "90S", 90 * SECOND },
	{ "1h30m", 90 * MINUTE }, { "1h 30 m", 90 * MINUTE }, { "1.5h", 90 * MINUTE },
	{ "1w1d", 8 * DAY }, { "0.001ms", 1 }, { "1.0006s", 1001 }, { "36500d", DURATION_MAX },
	{ "36500d1ms", REFUSED }, { "99999999999999999999999s", REFUSED }, { "", REFUSED },
	{ "5", REFUSED }, { "1h30", REFUSED }, { "s", REFUSED }, { "-1s", REFUSED },
	{ "1e3s", REFUSED }, { "0x10s", REFUSED }, { "1,5s", REFUSED }, { "1mo", REFUSED } };

/* The local zone is Berlin's. */
static const struct reading times[] = { { "2027-01-01T00:00:00Z", NEW_YEAR },
	{ "2027-01-01t00:00:00.25z", NEW_YEAR + 250 }, { "2027-01-01T05:45+05:45", NEW_YEAR },
	{ "2027-01-01", NEW_YEAR - HOUR }, { "2027-01-01 08:30", NEW_YEAR + 450 * MINUTE },
	{ "2027-07-01", NEW_YEAR + 181 * DAY - 2 * HOUR }, { "1969-12-31T23:59:59.999Z", -1 },
	{ "", REFUSED }, { "2027-02-29", REFUSED }, { "2027-01-01T25:00", REFUSED },
	{ "01/02/2027", REFUSED }, { "08:30", REFUSED } };

static void
expect(bool (*parse)(const char *, int64_t *, GError **), struct reading want)
{
	g_autoptr(GError) err = NULL;
	int64_t ms = REFUSED;

	ck_assert_msg(parse(want.text, &ms, &err) == (want.ms != REFUSED), "%s", want.text);
	ck_assert_int_eq(ms, want.ms);
	ck_assert(!err || strstr(err->message, want.text));
}

START_TEST(durations_are_read)
{
	expect(duration_parse, durations[_i]);
}
END_TEST

START_TEST(times_are_read)
{
	g_setenv("TZ", "Europe/Berlin", true);
	expect(time_parse, times[_i]);
}
END_TEST

START_TEST(durations_show_two_units_at_most)
{
	static const struct reading shown[] = { { "0s", -5 }, { "0s", 0 }, { "999ms", 999 },
		{ "1s", 1999 }, { "2m 5s", 125 * SECOND }, { "1h", HOUR + 59 * SECOND },
		{ "1h 1m", 61 * MINUTE }, { "14d 1h", 14 * DAY + HOUR },
		{ "106751991167d 7h", INT64_MAX } };

	for (size_t i = 0; i < G_N_ELEMENTS(shown); i++) {
		struct clock_text text = duration_text(shown[i].ms);

		ck_assert_str_eq(text.s, shown[i].text);
	}
}
END_TEST

START_TEST(a_time_is_read_back_to_the_millisecond)
{
	struct clock_text text = time_text(NEW_YEAR + 7);

	ck_assert_str_eq(text.s, "2027-01-01T00:00:00.007Z");
	for (int64_t ms = -MINUTE; ms < MINUTE; ms += 7)
		expect(time_parse, (struct reading){ time_text(ms).s, ms });
}
END_TEST

void
add_tests(TCase *tc)
{
	tcase_add_loop_test(tc, durations_are_read, 0, G_N_ELEMENTS(durations));
	tcase_add_loop_test(tc, times_are_read, 0, G_N_ELEMENTS(times));
	tcase_add_test(tc, durations_show_two_units_at_most);
	tcase_add_test(tc, a_time_is_read_back_to_the_millisecond);
}
