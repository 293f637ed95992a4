#include "workerd/noop.h"

#include "workerd/result.h"

static bool
noop_can_run(const struct job_run *job)
{
	return g_strcmp0(job->task, "noop") == 0;
}

static void
noop_start(struct attempt *a)
{
	attempt_finish(a, result_new(OUTCOME_SUCCEEDED));
}

const struct kind noop_kind = { "noop", noop_can_run, noop_start };
