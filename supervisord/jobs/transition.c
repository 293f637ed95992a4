#include "supervisord/jobs/transition.h"

#include <pthread.h>

/* From this attempt on, a job that keeps being given back starts at most once in that time. */
#define SPIN_ATTEMPTS 5
#define SPIN_PERIOD SECOND

static json_t *defaults;

static void
make_defaults(void)
{
	defaults = json_object();
	fields_fill(job_fields, defaults);
}

const json_t *
job_defaults(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, make_defaults);
	return defaults;
}

static const json_t *
option_or_default(const json_t *spec, const char *key)
{
	const json_t *value = json_object_get(spec, key);

	return value ? value : json_object_get(job_defaults(), key);
}

struct retry_policy
retry_policy_of(const json_t *spec)
{
	return (struct retry_policy){
		.max_attempts = json_integer_value(option_or_default(spec, "max_attempts")),
		.max_stalled = json_integer_value(option_or_default(spec, "max_stalled")),
		.at_most_once = get_bool(spec, "at_most_once"),
		.hold = get_bool(spec, "hold_on_failure"),
		.fixed = str_is(spec, "backoff_type", "fixed"),
		.delay = json_integer_value(option_or_default(spec, "backoff_delay_ms")),
		.jitter = json_number_value(option_or_default(spec, "backoff_jitter")),
	};
}

enum job_state
state_when_free(const struct job *job, int64_t now)
{
	if (job->run_at > now)
		return JOB_DELAYED;
	return job->lock && !job->started_at ? JOB_BLOCKED : JOB_WAITING;
}

static int64_t
backoff_delay(const struct retry_policy *p, const struct ending *end, int64_t failures)
{
	int64_t delay = p->delay, cap = MAX(p->delay, BACKOFF_MAX);

	for (int64_t i = 1; !p->fixed && i < failures && delay > 0 && delay < cap; i++)
		delay = MIN(delay * 2, cap);
	delay += (int64_t)((double)delay * p->jitter * end->chance);
	return MAX(delay, MIN(end->retry_after, RETRY_AFTER_MAX));
}

/* For an attempt that used none of the job's failures, and so has no backoff. */
static int64_t
delay_without_failure(const struct job *job, const struct ending *end, int64_t now)
{
	int64_t ran = MAX(now - job->started_at, 0);

	return MAX(job->attempt >= SPIN_ATTEMPTS ? SPIN_PERIOD - ran : 0,
	    MIN(end->retry_after, RETRY_AFTER_MAX));
}

static void
delay_job(struct job *job, int64_t delay, int64_t now)
{
	job->run_at = now + delay;
	job->run_at_is_fixed = false;
	job->state = state_when_free(job, now);
}

static enum outcome
outcome_to_record(const struct job *job, const struct ending *end)
{
	/*
	 * A job that succeeded before a cancel reached it has done its work, unless it was to wait.
	 */
	if (job->requested_outcome == NO_OUTCOME ||
	    (job->requested_outcome == OUTCOME_CANCELLED && end->outcome == OUTCOME_SUCCEEDED &&
		!job->gate))
		return end->outcome;
	return job->requested_outcome;
}

static const struct rule {
	enum job_state next;
	bool is_failure, is_stall;
} rules[OUTCOMES] = {
	[OUTCOME_SUCCEEDED] = { JOB_COMPLETED },
	[OUTCOME_FAILED] = { JOB_DELAYED, .is_failure = true },
	[OUTCOME_TIMED_OUT] = { JOB_DELAYED, .is_failure = true },
	[OUTCOME_UNRECOVERABLE] = { JOB_DEAD, .is_failure = true },
	[OUTCOME_EVICTED] = { JOB_DEAD, .is_failure = true },
	[OUTCOME_STALLED] = { JOB_WAITING, .is_stall = true },
	[OUTCOME_INTERRUPTED] = { JOB_WAITING },
	[OUTCOME_PAUSED] = { JOB_PAUSED },
	[OUTCOME_CANCELLED] = { JOB_CANCELLED },
	[OUTCOME_SUSPENDED] = { JOB_BLOCKED },
};

static bool
is_out_of_attempts(
    const struct job *job, const struct retry_policy *p, const struct rule *rule, bool started)
{
	return (rule->is_failure && job->failures >= p->max_attempts) ||
	    (rule->is_stall && job->stalls >= p->max_stalled) || (p->at_most_once && started);
}

enum outcome
transition(
    struct job *job, const struct retry_policy *policy, const struct ending *end, int64_t now)
{
	enum outcome outcome = outcome_to_record(job, end);
	const struct rule *rule = &rules[outcome];

	job->requested_outcome = NO_OUTCOME;
	job->failures += rule->is_failure;
	job->stalls += rule->is_stall;
	job->state = rule->next;
	if (!state_is_final(job->state) && is_out_of_attempts(job, policy, rule, end->started))
		job->state = JOB_DEAD;
	if (job->state == JOB_DELAYED)
		delay_job(job, backoff_delay(policy, end, job->failures), now);
	else if (job->state == JOB_WAITING && delay_without_failure(job, end, now) > 0)
		delay_job(job, delay_without_failure(job, end, now), now);
	else if (job->state == JOB_BLOCKED && end->resume_at)
		delay_job(job, MAX(end->resume_at - now, 0), now);

	bool waits =
	    job->state == JOB_PAUSED || (outcome == OUTCOME_SUSPENDED && job->state != JOB_DEAD);

	if (!waits || job->state == JOB_WAITING)
		job->gate = NULL;
	/* A cancel stored its reason when it asked for this outcome. */
	if (outcome != OUTCOME_CANCELLED)
		job->error = job->state == JOB_COMPLETED || waits ? NULL : end->error;
	if (job->state == JOB_DEAD && policy->hold)
		job->state = JOB_PAUSED;
	job->finished_at = state_is_final(job->state) ? now : 0;
	return outcome;
}

void
job_end(struct job *job, enum job_state state, const char *error, int64_t now)
{
	job->state = state;
	job->error = error;
	job->finished_at = now;
	job->waits_for_parents = false;
	job->gate = NULL;
}

void
job_cancel(struct job *job, const char *error, int64_t now)
{
	if (job->state != JOB_RUNNING) {
		job_end(job, JOB_CANCELLED, error, now);
		return;
	}
	job->requested_outcome = OUTCOME_CANCELLED;
	job->error = error;
}
