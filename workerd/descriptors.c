#include "workerd/descriptors.h"

#include <glib.h>

#include "lib/os/fd_limit.h"

#define KEPT_FOR_WORKER 24

static int64_t available;

void
descriptors_init(void)
{
	rlim_t limit = fd_limit_raise();

	available = (int64_t)MIN(limit, INT32_MAX) - KEPT_FOR_WORKER;
}

int64_t
descriptors_available(void)
{
	return available;
}

bool
descriptors_reserve(int64_t count)
{
	if (available < count)
		return false;
	available -= count;
	return true;
}

void
descriptors_release(int64_t count)
{
	available += count;
}
