/* Running all of doctor's checks. */
#pragma once

#include "supervisord/diagnosis/check.h"

/* It borrows the report, and may be called before doctor_run() returns. */
typedef void doctor_done_fn(void *arg, const struct report *report);

/* args has the method's keys, and may be NULL. */
void doctor_run(const json_t *args, doctor_done_fn *done, void *arg);
