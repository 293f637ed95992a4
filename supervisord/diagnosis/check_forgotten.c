/* doctor's warnings of what a person may have forgotten: paused queues, gates and events. */
#include "lib/base/clock.h"
#include "supervisord/diagnosis/checks.h"
#include "supervisord/diagnosis/explain.h"
#include "supervisord/jobs/pause.h"

#define LONG_FOR_JOBS HOUR /* if jobs are held up */
#define LONG_ANYWAY DAY
#define GATES_SAMPLED 1000

static bool
is_long(int64_t age, int64_t jobs_behind)
{
	return age > (jobs_behind > 0 ? LONG_FOR_JOBS : LONG_ANYWAY);
}

static struct clock_text
whole_minutes(int64_t ms)
{
	return duration_text(ms / MINUTE * MINUTE);
}

/* Release 0.1.0 did not note when it paused a queue, so the wait of a job has to stand for that. */
static int64_t
paused_since(const struct snapshot *s, const struct queue_limits *limits)
{
	for (guint i = 0; !limits->paused_at && i < s->tally->len; i++) {
		const struct tally *t = &g_array_index(s->tally, struct tally, i);

		if (t->jobs[JOB_WAITING] > 0 && g_str_equal(t->lane.queue, limits->queue))
			return lane_first_job(s->db, &t->lane, INT64_MIN).since;
	}
	return limits->paused_at;
}

static void
check_paused_queues(struct check *c, const struct snapshot *s)
{
	int found = 0;

	for (GTreeNode *n = g_tree_node_first(s->limits); n && found < FINDINGS_MAX;
	    n = g_tree_node_next(n)) {
		const struct queue_limits *limits = g_tree_node_value(n);
		int64_t since = limits->paused ? paused_since(s, limits) : 0;
		int64_t jobs = since ? tally_count(s->tally, limits->queue, JOB_WAITING) : 0;

		if (!since || !is_long(s->db->now - since, jobs) ||
		    pause_read(s->db, limits->queue).until)
			continue;
		found++;
		check_add(c, STATUS_WARN, "for %s, with %" PRId64 " job%s waiting, %s",
		    whole_minutes(s->db->now - since).s, jobs, plural(jobs),
		    explain_lane(s, &(struct lane){ limits->queue, "", "" }).message);
	}
}

static void
check_gates(struct check *c, const struct snapshot *s)
{
	if (tally_count(s->tally, NULL, JOB_PAUSED) == 0 &&
	    tally_count(s->tally, NULL, JOB_BLOCKED) < 2)
		return;

	g_autoptr(json_t) rows = db_rows(
	    s->db, "long_unanswered", ARGS(INT(GATES_SAMPLED), INT(s->db->now - LONG_FOR_JOBS)));

	for (size_t i = 0; i < MIN(json_array_size(rows), FINDINGS_MAX); i++) {
		const json_t *row = json_array_get(rows, i);
		int64_t age = s->db->now - get_int(row, "since", 0),
			behind = get_int(row, "behind", 0);
		struct job *job =
		    is_long(age, behind) ? job_read(s->db, get_int(row, "id", 0)) : NULL;

		if (job)
			check_add(c, STATUS_WARN,
			    "job %" PRId64 " (%s) has waited %s for an answer, with %" PRId64
			    "%s job%s "
			    "behind it: %s",
			    job->id, printable(s->db, job->name), whole_minutes(age).s, behind,
			    behind >= GATES_SAMPLED ? " or more" : "", plural(behind),
			    explain_job(s, job).message);
	}
}

void
note_planned_pauses(struct check *c, const struct snapshot *s)
{
	int found = 0;

	for (GTreeNode *n = g_tree_node_first(s->limits);
	    n && c->status == STATUS_OK && found < FINDINGS_MAX; n = g_tree_node_next(n)) {
		const struct queue_limits *limits = g_tree_node_value(n);

		if (!limits->paused)
			continue;

		struct pause pause = pause_read(s->db, limits->queue);

		if (!pause.message && !pause.until)
			continue;
		found++;
		check_add(c, STATUS_OK, "%s",
		    explain_lane(s, &(struct lane){ limits->queue, "", "" }).message);
	}
}

void
check_forgotten(struct check *c, const struct snapshot *s)
{
	check_paused_queues(c, s);
	check_gates(c, s);
}
