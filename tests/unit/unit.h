/* What every unit test shares.  See tests/Makefile.inc for how to add one. */
#pragma once

#include <check.h>

/* Each test program defines this, with a tcase_add_test() for each of its START_TESTs. */
void add_tests(TCase *tc);
