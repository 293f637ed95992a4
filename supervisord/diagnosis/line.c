#include "supervisord/diagnosis/line.h"

#include <inttypes.h>

#include "lib/base/clock.h"
#include "supervisord/jobs/groups.h"

#define YOUNG (10 * SECOND) /* a job that has run for less is not thought stuck, in a long line */
#define LONG_LINE 20	    /* jobs that wait or are blocked */
#define ENOUGH_ENDED 5	    /* attempts, to tell a rate from */
#define SAMPLE 20000	    /* attempts looked at, to bound the cost */
#define COUNT_MAX 200000    /* these two bound the cost of finding a place */
#define LANES_MAX 20

/* Of the attempts that have ended lately. */
struct throughput {
	double interval; /* the mean time from one end to the next; 0 if they have stopped coming */
	int64_t longest;
};

/* Uses the shortest span of time in which enough of the queue's attempts have ended. */
static struct throughput
read_throughput(const struct snapshot *s, const char *queue)
{
	static const int64_t spans[] = { 2 * SECOND, MINUTE, HOUR };
	int64_t now = s->db->now;

	for (size_t i = 0; i < G_N_ELEMENTS(spans); i++) {
		g_autoptr(json_t) row = db_row(
		    s->db, "queue_pace", ARGS(INT(now - spans[i]), INT(SAMPLE), TEXT(queue)));
		int64_t ended = get_int(row, "ended", 0), last = get_int(row, "last", 0);

		if (ended < ENOUGH_ENDED)
			continue;

		double interval =
		    (double)MAX(last - get_int(row, "first", 0), 1) / (double)(ended - 1);

		if ((double)(now - last) > MAX(2.0 * SECOND, ENOUGH_ENDED * interval))
			break;
		return (struct throughput){ interval, get_int(row, "longest", 0) };
	}
	return (struct throughput){ 0 };
}

bool
line_is_moving(const struct snapshot *s, const char *queue, int64_t running_since)
{
	int64_t age = s->db->now - running_since;
	int64_t jobs =
	    tally_count(s->tally, queue, JOB_WAITING) + tally_count(s->tally, queue, JOB_BLOCKED);

	if (age < YOUNG && jobs >= LONG_LINE)
		return true;

	struct throughput recent = read_throughput(s, queue);
	int64_t running = MAX(tally_count(s->tally, queue, JOB_RUNNING), 1);
	/* In a queue that is mostly idle, the interval says nothing of how long a job takes. */
	double usual = MIN(recent.interval * (double)running, (double)recent.longest);

	return recent.interval > 0 && (double)age < MAX((double)YOUNG, ENOUGH_ENDED * usual);
}

/* The jobs that would start before this one.  Sets *partial if there may be more. */
static int64_t
count_earlier_in_queue(const struct snapshot *s, const struct job *job, bool *partial)
{
	int64_t lanes = 0;
	int64_t earlier = db_int(s->db, "ahead_count_earlier",
	    ARGS(TEXT(job->lane.queue), INT(job->priority), INT(job->turn)), 0);

	for (guint i = 0; i < s->tally->len && !*partial; i++) {
		const struct tally *t = &g_array_index(s->tally, struct tally, i);

		if (t->jobs[JOB_WAITING] <= 0 || !g_str_equal(t->lane.queue, job->lane.queue) ||
		    roster_coverage(s->roster, &t->lane) != COVERAGE_OK)
			continue;
		earlier += db_int(s->db, "lane_count_earlier",
		    ARGS(TEXT(t->lane.queue), TEXT(t->lane.host), TEXT(t->lane.need),
			INT(job->priority), INT(job->turn), INT(COUNT_MAX - earlier)),
		    0);
		*partial = earlier == COUNT_MAX || ++lanes > LANES_MAX;
	}
	return earlier;
}

static const char *
describe_place_for_lock(struct db *db, const struct job *job)
{
	int64_t earlier = db_int(db, "lock_count_earlier",
	    ARGS(TEXT(job->lock), INT(job->priority), INT(job->turn), INT(COUNT_MAX)), 0);

	return earlier == 0 ? NULL :
			      db_printf(db, "it is number %" PRId64 "%s in line for its lock",
				  earlier + 1, earlier == COUNT_MAX ? " or later" : "");
}

const char *
line_describe_place(const struct snapshot *s, const struct job *job)
{
	if (job->state == JOB_BLOCKED)
		return describe_place_for_lock(s->db, job);

	bool partial = false;
	int64_t earlier = count_earlier_in_queue(s, job, &partial);

	if (earlier == 0)
		return NULL;

	const char *place = db_printf(
	    s->db, "it is number %" PRId64 "%s in line", earlier + 1, partial ? " or later" : "");
	double wait = MIN(
	    read_throughput(s, job->lane.queue).interval * (double)earlier, (double)DURATION_MAX);
	int64_t unit = wait > 10 * MINUTE ? MINUTE : SECOND;

	/* The queue's pace is that of other groups while this job's is at a limit. */
	if (wait <= 0 ||
	    group_allowance_of(s->db, g_tree_lookup(s->limits, job->lane.queue), job->id).jobs <= 0)
		return place;
	return db_printf(s->db, "%s, and at the present pace will start in %s %s", place,
	    partial ? "over" : "about", duration_text(((int64_t)wait / unit + 1) * unit).s);
}
