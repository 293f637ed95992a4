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
#include "supervisord/jobs/shell_permits.h"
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
	int64_t decide_by; /* steady: after that, an outage may have made other hosts look absent */
	int64_t known;	   /* the last check left this many shell jobs that no worker allows */
	int64_t found;
	bool has_unserved, more, late;
};

static bool wanted, in_flight, warned;
static int64_t not_before; /* steady */
static int64_t shell_jobs_kept;

void
unserved_wake(void)
{
	wanted = true;
}

static void
run_permits(struct db *db, struct op *op)
{
	shell_permits_update(db);
}

/* The permits do not wait for the next check, so that they change in step with what is accepted. */
void
unserved_note_workers(void)
{
	static const struct op_type permit_op = { THREAD_WRITER, run_permits };
	static char *noted;
	g_auto(GStrv) queues = shell_permits_wanted(local_host());
	g_autofree char *now = *queues ? g_strjoinv("\n", queues) : g_strdup("\n");

	if (g_strcmp0(now, noted) != 0)
		op_post(op_new(&permit_op, sizeof(struct op), NULL));
	g_free(noted);
	noted = g_steal_pointer(&now);
	shell_jobs_kept = 0;
	wanted = true;
}

/* Returns how many, which is at most a page. */
static int64_t
fail_unservable_jobs(struct db *db, const struct lane *lane)
{
	g_autofree char *why = coverage_explain(COVERAGE_NO_SHELL, lane, NULL);
	int64_t last_allowed = shell_permits_last_job(db, lane);
	GPtrArray *jobs = jobs_query(db, "jobs_never_allowed",
	    ARGS(TEXT(lane->queue), TEXT(lane->host), TEXT(lane->need), INT(last_allowed),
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
	return jobs->len;
}

static void
run_check(struct db *db, struct op *op)
{
	struct unserved_check *c = (struct unserved_check *)op;
	const struct roster *roster = roster_read(db);
	g_autoptr(local_host_t) local = local_host_ref();
	GArray *tally = tally_read(db);
	g_autoptr(GPtrArray) refused = g_ptr_array_new();

	c->has_unserved = c->more = false;
	c->found = 0;
	c->late = db->shared && db->began_at > c->decide_by;
	if (c->late)
		return;
	shell_permits_update(db);
	for (guint i = 0; i < tally->len; i++) {
		const struct tally *t = &g_array_index(tally, struct tally, i);

		/* Each host decides only on the jobs that could run on it. */
		if (t->jobs[JOB_WAITING] <= 0 || !lane_is_on(&t->lane, local->host))
			continue;

		enum coverage coverage = roster_coverage(roster, &t->lane);

		c->has_unserved |= coverage != COVERAGE_OK;
		if (coverage != COVERAGE_NO_SHELL)
			continue;
		g_ptr_array_add(refused, (void *)&t->lane);
		c->found += t->jobs[JOB_WAITING];
	}
	/* Jobs that are kept may be many, so they are not gone through again for nothing. */
	if (c->found == c->known)
		return;
	for (guint i = 0; i < refused->len; i++) {
		int64_t failed = fail_unservable_jobs(db, refused->pdata[i]);

		c->found -= failed;
		c->more |= failed == PAGE;
	}
}

static void
post_check(struct unserved_check *c)
{
	c->decide_by = steady_now() + local_host()->lease / 3;
	c->known = c->more ? 0 : shell_jobs_kept;
	op_post(&c->op);
}

static void
check_done(struct op *op)
{
	struct unserved_check *c = (struct unserved_check *)op;

	in_flight = c->more && !op->error;
	wanted |= op->error || c->late;
	shell_jobs_kept = op->error ? 0 : c->found;
	if (c->late)
		not_before = steady_now() + HOSTS_RETURN;
	if (in_flight)
		post_check(c);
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
	post_check(op_new(&check_op, sizeof(struct unserved_check), NULL));
}
