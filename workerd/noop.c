/* The built-in task that does nothing, for testing an installation and measuring the queue. */
#include "workerd/attempt.h"
#include "workerd/result.h"

static void
noop_start(struct attempt *a)
{
	attempt_finish(a, result_new(OUTCOME_SUCCEEDED));
}

const struct kind noop_kind = { "noop", noop_start };
