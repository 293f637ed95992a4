/* Showing the result of a check, for doctor and smoke. */
#pragma once

#include "lib/base/value.h"

/* Prints a check that has the form that check_new() gives it. */
void check_print(const json_t *check);
