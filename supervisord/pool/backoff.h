/* How long to wait before starting a process in the place of one that ended, in milliseconds. */
#pragma once

#include <stdint.h>

/* After this many crashes in a row.  chance, from 0 to 1, sets the jitter. */
int64_t backoff_after_crash(int crashes, int64_t delay, int64_t max, double chance);

/* After a clean exit.  There is no wait unless the run was so short that restarts could spin. */
int64_t backoff_after_exit(int64_t ran, int64_t delay);
