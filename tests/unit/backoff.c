#include "supervisord/pool/backoff.h"
#include "lib/base/clock.h"
#include "tests/unit/unit.h"

START_TEST(doubles_from_the_second_crash_to_the_limit)
{
	static const int64_t seconds[] = { 0, 0, 1, 2, 4, 8, 16, 32, 60, 60 };

	for (int n = 0; n < (int)G_N_ELEMENTS(seconds); n++) {
		ck_assert_int_eq(backoff_after_crash(n, SECOND, MINUTE, 0), seconds[n] * 1000);
		ck_assert_int_eq(backoff_after_crash(n, SECOND, MINUTE, 1), seconds[n] * 1100);
	}
}
END_TEST

START_TEST(extremes_do_not_overflow)
{
	ck_assert_int_eq(backoff_after_crash(INT_MAX, 1, DURATION_MAX, 0), DURATION_MAX);
	ck_assert_int_eq(backoff_after_crash(2, HOUR, SECOND, 0), SECOND);
}
END_TEST

START_TEST(only_a_short_clean_run_waits)
{
	ck_assert_int_eq(backoff_after_exit(MINUTE, SECOND), 0);
	ck_assert_int_eq(backoff_after_exit(300, SECOND), 700);
	ck_assert_int_eq(backoff_after_exit(0, 1), 100);
}
END_TEST

void
add_tests(TCase *tc)
{
	tcase_add_test(tc, doubles_from_the_second_crash_to_the_limit);
	tcase_add_test(tc, extremes_do_not_overflow);
	tcase_add_test(tc, only_a_short_clean_run_waits);
}
