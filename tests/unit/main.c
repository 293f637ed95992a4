/* The main() of every unit test. */
#include <stdbool.h>
#include <stdlib.h>

#include "tests/unit/unit.h"

int
main(int argc, char **argv)
{
	Suite *suite = suite_create(argv[0]);
	TCase *tc = tcase_create("all");

	tcase_set_timeout(tc, 60);
	add_tests(tc);
	suite_add_tcase(suite, tc);

	SRunner *runner = srunner_create(suite);
	srunner_run_all(runner, CK_ENV);
	bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
	srunner_free(runner);
	return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
