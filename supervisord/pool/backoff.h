/* How long a worker's replacement waits. */
#pragma once

#include <stdint.h>

/* After this many crashes in a row.  chance, from 0 to 1, sets the jitter. */
int64_t backoff_after_crash(int crashes, int64_t delay, int64_t max, double chance);

/* After a clean exit, which costs nothing unless the run was so short that it could spin. */
int64_t backoff_after_exit(int64_t ran, int64_t delay);
