#include "supervisord/diagnosis/snapshot.h"

#include "supervisord/jobs/groups.h"

const char *const reason_names[] = {
	[REASON_STORE] = "store",
	[REASON_NO_WORKER] = "no_worker",
	[REASON_HOST_ABSENT] = "host_absent",
	[REASON_GATE] = "gate",
	[REASON_HELD] = "held",
	[REASON_EVENT] = "event",
	[REASON_CHILDREN] = "children",
	[REASON_SLEEP] = "sleep",
	[REASON_QUEUE_PAUSED] = "queue_paused",
	[REASON_NO_SLOT] = "no_slot",
	[REASON_LIMIT] = "limit",
	[REASON_LOCK] = "lock",
	[REASON_DEPENDENCY] = "dependency",
	[REASON_BACKOFF] = "backoff",
	[REASON_DELAY] = "delay",
	[REASON_READY] = "ready",
	[REASON_RUNNING] = "running",
	[REASON_FINISHED] = "finished",
};

struct reading {
	struct db *db;
	GArray *jobs;
};

static void
add_running_job(const struct cell *c, void *arg)
{
	struct reading *r = arg;
	struct running_job job = { c++->n };

	job.name = db_copy_text(r->db, c++);
	job.lane.queue = db_copy_text(r->db, c++);
	job.lane.host = db_copy_text(r->db, c++);
	job.lane.need = db_copy_text(r->db, c++);
	job.ran_on = db_copy_text(r->db, c++);
	job.started_at = c++->n;
	job.lane_count = c++->n;
	job.is_oldest = c->n == 1;
	g_array_append_val(r->jobs, job);
}

struct snapshot
snapshot_read(struct db *db)
{
	struct reading running = { db, db_array(db, sizeof(struct running_job)) };

	db_each(db, "running_oldest", ARGS(INT(FINDINGS_MAX)), add_running_job, &running);
	return (struct snapshot){
		.db = db,
		.ctl = local_host_for(db)->ctl,
		.roster = roster_read(db),
		.limits = limits_read_all(db),
		.running = running.jobs,
		.tally = tally_read_as_shown(db),
	};
}

static void
set_waiting_job(const struct cell *column, void *job)
{
	*(struct waiting_job *)job = (struct waiting_job){ column[0].n, column[1].n, column[2].n };
}

struct waiting_job
lane_first_job(struct db *db, const struct lane *lane, int64_t priority)
{
	struct waiting_job job = { 0 };

	db_each(db, "lane_first",
	    ARGS(TEXT(lane->queue), TEXT(lane->host), TEXT(lane->need), INT(priority),
		INT(INT64_MIN), INT(1)),
	    set_waiting_job, &job);
	return job;
}

/* A worker that would take a job of some lane now, if it had a free slot. */
struct candidate {
	const char *host;
	const struct worker_info *worker;
};

static GArray *
find_candidates(const struct snapshot *s, const struct lane *lane)
{
	GArray *found = g_array_new(false, false, sizeof(struct candidate));

	FOR_EACH_HOST (host, s->roster) {
		for (guint i = 0; lane_is_on(lane, host->name) && i < host->workers->len; i++) {
			struct candidate c = { host->name, host->workers->pdata[i] };

			if (!c.worker->planned && !c.worker->draining &&
			    worker_serves(c.worker, lane))
				g_array_append_val(found, c);
		}
	}
	return found;
}

static bool
is_uncounted(const struct candidate *c, const struct lane *lane)
{
	return worker_slot_for(c->worker, lane) == SLOT_UNCOUNTED;
}

/* Candidates of one host are adjacent. */
static int64_t
slots_for(const GArray *candidates, const struct lane *lane)
{
	const char *counted_host = NULL;
	int64_t slots = 0;

	for (guint i = 0; i < candidates->len; i++) {
		const struct candidate *c = &g_array_index(candidates, struct candidate, i);

		slots += is_uncounted(c, lane) ? c->worker->extra_slots - 1 : c->worker->slots;
		if (worker_slot_for(c->worker, lane) == SLOT_ON_FAILURE &&
		    c->host != counted_host) {
			counted_host = c->host;
			slots++;
		}
	}
	return slots;
}

/* The store knows a job's host but not its worker, so any job that one of them could run counts. */
static bool
may_occupy_slot(const struct running_job *job, const struct lane *wanted, const GArray *candidates)
{
	for (guint i = 0; i < candidates->len; i++) {
		const struct candidate *c = &g_array_index(candidates, struct candidate, i);

		if (g_strcmp0(c->host, job->ran_on) == 0 && worker_serves(c->worker, &job->lane) &&
		    is_uncounted(c, &job->lane) == is_uncounted(c, wanted))
			return true;
	}
	return false;
}

bool
job_may_occupy_slot(const struct snapshot *s, const struct job *job, const struct lane *lane)
{
	g_autoptr(GArray) candidates = find_candidates(s, lane);

	return may_occupy_slot(
	    &(struct running_job){ .lane = job->lane, .ran_on = job->ran_on }, lane, candidates);
}

static void
count_slots(const struct snapshot *s, const struct lane *lane, struct lane_status *status)
{
	g_autoptr(GArray) candidates = find_candidates(s, lane);
	size_t holders = 0;

	status->slots = slots_for(candidates, lane);
	for (guint i = 0; i < s->running->len; i++) {
		const struct running_job *job = &g_array_index(s->running, struct running_job, i);

		if (!may_occupy_slot(job, lane, candidates))
			continue;
		if (job->is_oldest)
			status->taken += job->lane_count;
		if (holders < FINDINGS_MAX)
			status->holders[holders++] = job;
	}
}

static enum reason
find_reason(
    const struct snapshot *s, const struct lane *lane, int64_t job, struct lane_status *status)
{
	status->limits = g_tree_lookup(s->limits, lane->queue);
	status->allowance = limits_allowance(s->db, status->limits, s->tally);
	if (status->allowance.held == HELD_BY_PAUSE)
		return REASON_QUEUE_PAUSED;

	status->coverage = roster_coverage(s->roster, lane);
	if (status->coverage != COVERAGE_OK)
		return status->coverage == COVERAGE_NO_HOST ? REASON_HOST_ABSENT : REASON_NO_WORKER;

	count_slots(s, lane, status);
	if (status->slots == 0)
		return REASON_NO_WORKER;
	if (status->allowance.jobs > 0 && limits_are_for_groups(status->limits))
		status->allowance = group_allowance_of(
		    s->db, status->limits, job ? job : lane_first_job(s->db, lane, INT64_MIN).id);
	if (status->allowance.jobs <= 0)
		return REASON_LIMIT;
	return status->taken >= status->slots ? REASON_NO_SLOT : REASON_READY;
}

struct lane_status
lane_status(const struct snapshot *s, const struct lane *lane)
{
	return lane_status_for(s, lane, 0);
}

struct lane_status
lane_status_for(const struct snapshot *s, const struct lane *lane, int64_t job)
{
	struct lane_status status = { 0 };

	status.reason = find_reason(s, lane, job, &status);
	return status;
}
