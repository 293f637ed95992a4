/* A progress bar on the last line of stderr, if that is a terminal. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define PROGRESS_INTERVAL 200

/* Zero it to start.  The rate is measured from the first call. */
struct progress {
	int64_t started, drawn;
	int64_t done_at_start;
};

bool progress_wanted(void);

/* Cheap to call often: it draws once in each interval.  remark may be NULL. */
void progress_show(struct progress *progress, int64_t done, int64_t total, const char *remark);
void progress_erase(void);
