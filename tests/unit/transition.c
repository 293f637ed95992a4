/*
 * Properties of the transition function, over random lives of jobs.  The loop's index is the seed.
 */
#include "supervisord/jobs/transition.h"
#include "tests/unit/unit.h"

#define SEEDS 8
#define LIVES 2000
#define NOW (20000 * DAY)

static struct retry_policy
any_policy(GRand *rand)
{
	static const int64_t delays[] = { 0, 1, SECOND, HOUR - 1, DAY, DURATION_MAX };

	return (struct retry_policy){
		.max_attempts = g_rand_int_range(rand, 1, 6),
		.max_stalled = g_rand_int_range(rand, 1, 6),
		.at_most_once = g_rand_int_range(rand, 0, 5) == 0,
		.fixed = g_rand_boolean(rand),
		.delay = delays[g_rand_int_range(rand, 0, G_N_ELEMENTS(delays))],
		.jitter = g_rand_double(rand),
	};
}

static struct ending
any_ending(GRand *rand)
{
	static const int64_t waits[] = { 0, 0, 0, -1, MINUTE, INT64_MAX };
	enum outcome outcome = g_rand_int_range(rand, 0, OUTCOME_EVICTED + 1);

	return (struct ending){ outcome, outcome != OUTCOME_INTERRUPTED || g_rand_boolean(rand),
		waits[g_rand_int_range(rand, 0, G_N_ELEMENTS(waits))], 0, "why",
		g_rand_double(rand) };
}

static enum outcome
any_wish(GRand *rand)
{
	static const enum outcome requested_outcomes[12] = { OUTCOME_CANCELLED, OUTCOME_PAUSED };

	return requested_outcomes[g_rand_int_range(rand, 0, G_N_ELEMENTS(requested_outcomes))];
}

struct step {
	struct retry_policy policy;
	struct ending end;
	struct job before, after;
	enum outcome outcome;
};

static bool
failed(const struct step *s)
{
	return s->outcome == OUTCOME_FAILED || s->outcome == OUTCOME_TIMED_OUT;
}

static bool
hopeless(const struct step *s)
{
	return s->outcome == OUTCOME_UNRECOVERABLE || s->outcome == OUTCOME_EVICTED;
}

static bool
only_its_own_faults_count(const struct step *s)
{
	return s->after.failures == s->before.failures + (failed(s) || hopeless(s)) &&
	    s->after.stalls == s->before.stalls + (s->outcome == OUTCOME_STALLED);
}

static bool
wishes_are_granted_once(const struct step *s)
{
	bool too_late =
	    s->before.requested_outcome == OUTCOME_CANCELLED && s->end.outcome == OUTCOME_SUCCEEDED;

	return s->after.requested_outcome == NO_OUTCOME &&
	    s->outcome ==
	    (s->before.requested_outcome == NO_OUTCOME || too_late ? s->end.outcome :
								     s->before.requested_outcome);
}

static bool
it_ends_when_it_must_and_no_sooner(const struct step *s)
{
	const struct job *job = &s->after;
	bool spent = job->failures == s->policy.max_attempts ||
	    job->stalls == s->policy.max_stalled || (s->policy.at_most_once && s->end.started);

	if (s->outcome == OUTCOME_SUCCEEDED)
		return job->state == JOB_COMPLETED && !job->error;
	if (s->outcome == OUTCOME_CANCELLED)
		return job->state == JOB_CANCELLED;
	if (spent || hopeless(s))
		return job->state == JOB_DEAD && job->error;
	if (s->outcome == OUTCOME_PAUSED)
		return job->state == JOB_PAUSED;
	return job->state == (job->run_at > NOW ? JOB_DELAYED : JOB_WAITING);
}

static bool
it_keeps_its_lock_until_it_is_finished(const struct step *s)
{
	return s->after.started_at == s->before.started_at && s->after.state != JOB_BLOCKED &&
	    s->after.finished_at == (state_is_final(s->after.state) ? NOW : 0);
}

static bool
it_waits_as_asked_and_not_for_ever(const struct step *s)
{
	int64_t wait = s->after.run_at - NOW, asked = MIN(s->end.retry_after, DAY);

	if (s->after.state != JOB_WAITING && s->after.state != JOB_DELAYED)
		return s->after.run_at == s->before.run_at;
	if (!failed(s))
		return MAX(wait, 0) >= asked && wait <= MAX(asked, SECOND);
	return wait >= MAX(s->policy.delay, asked) &&
	    wait <= MAX(2 * MAX(s->policy.delay, s->policy.fixed ? 0 : HOUR), asked);
}

static bool (*const properties[])(const struct step *) = { only_its_own_faults_count,
	wishes_are_granted_once, it_ends_when_it_must_and_no_sooner,
	it_keeps_its_lock_until_it_is_finished, it_waits_as_asked_and_not_for_ever };

START_TEST(the_properties_hold_through_any_life)
{
	g_autoptr(GRand) rand = g_rand_new_with_seed(_i);
	bool reached[JOB_STATES] = { 0 };

	for (int life = 0; life < LIVES; life++) {
		struct step s = { any_policy(rand), .after.lock = life % 2 ? "k" : NULL };

		while (!state_is_final(s.after.state)) {
			s.after.state = JOB_RUNNING;
			s.after.run_at = s.after.started_at = NOW - 1;
			s.after.requested_outcome = any_wish(rand);
			s.before = s.after;
			s.end = any_ending(rand);
			s.outcome = transition(&s.after, &s.policy, &s.end, NOW);
			reached[s.after.state] = true;
			for (size_t i = 0; i < G_N_ELEMENTS(properties); i++)
				if (!properties[i](&s))
					ck_abort_msg("seed %d, life %d, property %zu", _i, life, i);
		}
	}
	for (enum job_state state = 0; state < JOB_STATES; state++)
		ck_assert(reached[state] == (state != JOB_BLOCKED && state != JOB_RUNNING));
}
END_TEST

static int64_t
wait_after(int64_t failures, int64_t delay, double chance)
{
	struct retry_policy policy = { INT32_MAX, 1, .delay = delay, .jitter = 0.25 };
	struct job job = { .state = JOB_RUNNING, .failures = failures - 1 };

	transition(&job, &policy, &(struct ending){ OUTCOME_FAILED, .chance = chance }, NOW);
	return job.run_at - NOW;
}

START_TEST(backoff_doubles_up_to_an_hour_and_stays_there)
{
	for (int n = 1; n <= 310; n++)
		ck_assert_int_eq(wait_after(n, SECOND, 0), n <= 12 ? SECOND << (n - 1) : HOUR);
	ck_assert_int_eq(wait_after(310, SECOND, 1), 75 * MINUTE);
	ck_assert_int_eq(wait_after(310, DURATION_MAX, 0), DURATION_MAX);
	ck_assert_int_eq(wait_after(INT32_MAX - 1, 1, 0), HOUR);
	ck_assert_int_eq(wait_after(INT32_MAX - 1, 0, 1), 0);
}
END_TEST

START_TEST(the_default_policy)
{
	struct retry_policy p = retry_policy_of(NULL);

	ck_assert(p.max_attempts == 3 && p.max_stalled == 5 && !p.at_most_once);
	ck_assert(!p.fixed && p.delay == SECOND && p.jitter == 0.2);
}
END_TEST

void
add_tests(TCase *tc)
{
	tcase_add_loop_test(tc, the_properties_hold_through_any_life, 0, SEEDS);
	tcase_add_test(tc, backoff_doubles_up_to_an_hour_and_stays_there);
	tcase_add_test(tc, the_default_policy);
}
