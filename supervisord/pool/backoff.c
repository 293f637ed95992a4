#include "supervisord/pool/backoff.h"
#include "lib/base/clock.h"

#define JITTER 0.1
#define SHORTEST_CYCLE 100

int64_t
backoff_after_crash(int crashes, int64_t delay, int64_t max, double chance)
{
	if (crashes < 2)
		return 0;
	for (int n = 2; n < crashes && delay < max; n++)
		delay *= 2;
	delay = MIN(delay, max);
	return delay + (int64_t)((double)delay * JITTER * chance);
}

int64_t
backoff_after_exit(int64_t ran, int64_t delay)
{
	return MAX(MAX(delay, SHORTEST_CYCLE) - ran, 0);
}
