#include "supervisord/dispatch/pace.h"

#include "lib/base/clock.h"
#include "supervisord/jobs/ahead.h"

/* These are in multiples of the time that a claim takes. */
#define MEMORY 2     /* over which the pace is measured */
#define DEPTH 5	     /* the work to have ready: a claim may take three times as long as usual */
#define HOLD 12	     /* after which a job that has not started is given back */
#define SHORT_JOB 10 /* a longer job gains little */

#define CLAIM_TIME_MIN 10 /* on a fast disk, more jobs share each commit */
#define SHORT_JOBS_MIN 4
#define JOBS_MAX 3000 /* running and ready, for one worker */

static double average_claim_time;

static double
claim_time(void)
{
	return CLAMP(average_claim_time, CLAIM_TIME_MIN, (double)AHEAD_HOLD_MAX / (DEPTH + 1));
}

void
pace_note_claim(int64_t took)
{
	average_claim_time += ((double)MIN(took, AHEAD_HOLD_MAX) - average_claim_time) / 4;
}

static double
recent_after(const struct pace *pace, int64_t elapsed)
{
	double memory = MEMORY * claim_time();

	return pace->recent * memory / (memory + (double)elapsed);
}

void
pace_note_job(struct pace *pace, int64_t took)
{
	int64_t now = steady_now(), elapsed = now - pace->at;

	/* Time in which its slots only waited for a claim says nothing about its pace. */
	if ((double)elapsed <= MEMORY * claim_time())
		elapsed = MIN(elapsed, took);
	if ((double)took > SHORT_JOB * claim_time())
		pace->in_a_row = 0;
	else
		*pace = (struct pace){ recent_after(pace, elapsed) + 1, now,
			MIN(pace->in_a_row + 1, SHORT_JOBS_MIN) };
}

int
pace_depth(const struct pace *pace, int slots)
{
	if (pace->in_a_row < SHORT_JOBS_MIN || slots >= JOBS_MAX)
		return 0;
	return (int)MIN(
	    recent_after(pace, steady_now() - pace->at) * DEPTH / MEMORY, JOBS_MAX - slots);
}

int64_t
pace_hold_time(void)
{
	return MIN((int64_t)(HOLD * claim_time()), AHEAD_HOLD_MAX);
}
