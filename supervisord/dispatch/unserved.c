#include "supervisord/dispatch/unserved.h"

#include "lib/base/clock.h"
#include "supervisord/base/log.h"
#include "supervisord/dispatch/recovery.h"
#include "supervisord/dispatch/workers.h"
#include "supervisord/jobs/coverage.h"
#include "supervisord/jobs/local_host.h"
#include "supervisord/jobs/move.h"
#include "supervisord/jobs/need.h"
#include "supervisord/jobs/roster.h"
#include "supervisord/jobs/transition.h"
#include "supervisord/pool/pool.h"
#include "supervisord/store/cell.h"
#include "supervisord/store/lane.h"
#include "supervisord/store/op.h"
#include "supervisord/store/store.h"
#include "supervisord/store/tally.h"

#define PAGE 500
#define HOSTS_RETURN (10 * SECOND) /* for the others to reconnect after an outage */

struct unserved_check {
	struct op op;
	bool has_unserved, more;
};

static bool wanted, in_flight, warned;
static int64_t not_before; /* steady */

void
unserved_wake(void)
{
	wanted = true;
}

/* Returns whether the lane may have more. */
static bool
fail_unservable_jobs(struct db *db, const struct lane *lane)
{
	g_autofree char *why = coverage_explain(COVERAGE_NO_SHELL, lane, NULL);
	GPtrArray *jobs = jobs_query(db, "lane_read_for_update",
	    ARGS(TEXT(lane->queue), TEXT(lane->host), TEXT(lane->need), INT(INT64_MIN), INT(0),
		INT(PAGE)));

	for (guint i = 0; i < jobs->len; i++) {
		struct job *job = jobs->pdata[i];

		job_end(job, JOB_DEAD, db_printf(db, "%s", why), db->now);
		audit_add(db->audit, AUDIT_JOBS, "finished", NULL,
		    A_FIELDS(A_INT("job_id", job->id), A_STR("name", job->name), A_NULL("attempt"),
			A_STR("outcome", outcome_names[OUTCOME_UNRECOVERABLE]),
			A_STR("state", job_state_names[JOB_DEAD])));
	}
	jobs_move(db, (struct job **)jobs->pdata, jobs->len);
	return jobs->len == PAGE;
}

static void
run_check(struct db *db, struct op *op)
{
	struct unserved_check *c = (struct unserved_check *)op;
	const struct roster *roster = roster_read(db);
	g_autoptr(local_host_t) local = local_host_ref();
	GArray *tally = tally_read(db);

	c->has_unserved = c->more = false;
	for (guint i = 0; i < tally->len; i++) {
		const struct tally *t = &g_array_index(tally, struct tally, i);

		/* Each host decides only on the jobs that could run on it. */
		if (t->jobs[JOB_WAITING] <= 0 || !lane_is_on(&t->lane, local->host))
			continue;

		enum coverage coverage = roster_coverage(roster, &t->lane);

		c->has_unserved |= coverage != COVERAGE_OK;
		if (coverage == COVERAGE_NO_SHELL)
			c->more |= fail_unservable_jobs(db, &t->lane);
	}
}

static void
check_done(struct op *op)
{
	const struct unserved_check *c = (struct unserved_check *)op;

	in_flight = c->more && !op->error;
	wanted |= op->error != NULL;
	if (in_flight)
		op_post(op);
	if (op->error || !c->has_unserved || warned || workers_all() || !local_host()->no_worker)
		return;
	warned = true;
	log_warn("jobs are waiting and no worker is connected; start drover-workerd");
	audit(AUDIT_SUPERVISOR, "health_warn", NULL, A_FIELDS(A_STR("reason", "no_worker")));
}

void
unserved_tick(void)
{
	static const struct op_type check_op = { THREAD_WRITER, run_check, .done = check_done,
		.activity = "checking for jobs that no worker can run" };

	if (workers_all())
		warned = false;
	if (store_is_shared() && store_error())
		not_before = steady_now() + HOSTS_RETURN;
	/* The worker that allows them, or its host, may be on its way back. */
	if (!wanted || in_flight || !recovery_has_run() || pool_missing() > 0 ||
	    steady_now() < not_before)
		return;
	wanted = false;
	in_flight = true;
	op_post(op_new(&check_op, sizeof(struct unserved_check), NULL));
}
