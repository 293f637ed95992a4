/* The times of workers' crashes in the last 24 hours, earlier runs included. */
#pragma once

#include <stdint.h>

/* Reads those of earlier runs from the directory's audit log. */
void crash_history_load(const char *dir);
void crash_history_free(void);

void crash_history_add(void);
int64_t crash_history_count(void);
