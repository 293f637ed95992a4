#include "supervisord/dispatch/unserved.h"
#include "lib/base/clock.h"
#include "supervisord/base/log.h"
#include "supervisord/dispatch/recover.h"
#include "supervisord/dispatch/workers.h"
#include "supervisord/jobs/local_host.h"
#include "supervisord/jobs/move.h"
#include "supervisord/jobs/roster.h"
#include "supervisord/store/store.h"
#include "supervisord/store/tally.h"

#define PAGE 500
#define HOSTS_RETURN (10 * SECOND) /* for the others to reconnect after an outage */

struct survey {
	struct op op;
	bool work_waits, more;
};

static bool wanted, under_way, warned;
static int64_t not_before; /* steady */

void
unserved_wake(void)
{
	wanted = true;
}

static bool
bury(struct db *db, const struct lane *lane)
{
	g_autofree char *why = service_explain(SERVICE_NO_SHELL, lane, NULL);
	GPtrArray *jobs = jobs_query(db, "lane_read_for_update",
	    ARGS(TEXT(lane->queue), TEXT(lane->host), TEXT(lane->need), INT(INT64_MIN), INT(0),
		INT(PAGE)));

	for (guint i = 0; i < jobs->len; i++) {
		struct job *job = jobs->pdata[i];

		job_end(db, job, JOB_DEAD, db_printf(db, "%s", why));
		audit_add(db->audit, AUDIT_JOBS, "finished", NULL,
		    A_FIELDS(A_INT("job_id", job->id), A_STR("name", job->name), A_NULL("attempt"),
			A_STR("outcome", outcome_names[OUTCOME_UNRECOVERABLE]),
			A_STR("state", job_state_names[JOB_DEAD])));
	}
	jobs_move(db, (struct job **)jobs->pdata, jobs->len);
	return jobs->len == PAGE;
}

static void
run_survey(struct db *db, struct op *op)
{
	struct survey *s = (struct survey *)op;
	g_autoptr(json_t) roster = roster_read(db);
	g_autoptr(local_host_t) local = local_host_ref();
	GArray *tally = tally_read(db);

	s->work_waits = s->more = false;
	for (guint i = 0; i < tally->len; i++) {
		const struct tally *t = &g_array_index(tally, struct tally, i);

		/* Each host judges only the jobs that could run on it. */
		if (t->jobs[JOB_WAITING] <= 0 || !lane_is_on(&t->lane, local->host))
			continue;

		enum service service = roster_service(roster, &t->lane);

		s->work_waits |= service != SERVICE_READY;
		if (service == SERVICE_NO_SHELL)
			s->more |= bury(db, &t->lane);
	}
}

static void
survey_done(struct op *op)
{
	const struct survey *s = (struct survey *)op;

	under_way = s->more && !op->error;
	wanted |= op->error != NULL;
	if (under_way)
		op_post(op);
	if (op->error || !s->work_waits || warned || workers_all() || !local_host()->no_worker)
		return;
	warned = true;
	log_warn("jobs are waiting and no worker is connected; start drover-workerd");
	audit(AUDIT_SUPERVISOR, "health_warn", NULL, A_FIELDS(A_STR("reason", "no_worker")));
}

void
unserved_tick(void)
{
	static const struct op_type survey_op = { THREAD_WRITER, run_survey, .done = survey_done };

	if (workers_all())
		warned = false;
	if (store_is_shared() && store_error())
		not_before = steady_now() + HOSTS_RETURN;
	/* The worker that allows them, or its host, may be on its way back. */
	if (!wanted || under_way || !recovered() || pool_missing() > 0 || steady_now() < not_before)
		return;
	wanted = false;
	under_way = true;
	op_post(op_new(&survey_op, sizeof(struct survey), NULL));
}
