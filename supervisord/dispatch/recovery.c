#include "supervisord/dispatch/recovery.h"

#include "lib/base/clock.h"
#include "supervisord/config/config.h"
#include "supervisord/dispatch/attempts.h"
#include "supervisord/dispatch/claim_request.h"
#include "supervisord/dispatch/housekeeping.h"
#include "supervisord/dispatch/remote_lease.h"
#include "supervisord/dispatch/start_note.h"
#include "supervisord/dispatch/starts.h"
#include "supervisord/jobs/local_host.h"
#include "supervisord/jobs/run_as.h"
#include "supervisord/pool/pool.h"
#include "supervisord/store/cell.h"
#include "supervisord/store/op.h"
#include "supervisord/store/store.h"

struct recovery {
	struct op op;
	GPtrArray *jobs;
	int64_t now;
};

static char store_id[40];

bool
recovery_has_run(void)
{
	return *store_id != '\0';
}

const char *
recovery_store_id(void)
{
	return store_id;
}

static void
recovery_clear(struct op *op)
{
	g_clear_pointer(&((struct recovery *)op)->jobs, g_ptr_array_unref);
}

static void
run_recovery(struct db *db, struct op *op)
{
	struct recovery *r = (struct recovery *)op;
	g_autoptr(local_host_t) local = local_host_ref();

	recovery_clear(op);
	r->jobs = jobs_fetch(db, "jobs_of_node", ARGS(TEXT(local->node)));
	r->now = db->now;
	op->result = db_row(db, "store_id", NULL);
}

static bool
may_run_remotely(const struct job *job)
{
	struct need need = need_of_lane(&job->lane);

	/* A crash of the machine may have lost the note of the lease. */
	return (remote_lease_end() || current_config.rpc_listen) &&
	    remote_worker_may_run(local_host(), &need);
}

/* Makes sure that there is an attempt for a job that runs here.  It may take over *job. */
static struct attempt *
adopt_running_job(struct job **job, int64_t now)
{
	struct attempt *a = attempt_find((*job)->id, (*job)->attempt);
	int64_t age = job_is_ahead(*job) ? 0 : MAX(now - (*job)->started_at, 0);
	enum start start = job_is_ahead(*job) ? start_note_find((*job)->id) : START_HAPPENED;

	if (!a && start == START_NEVER) {
		a = attempt_new((*job)->id, (*job)->attempt);
		attempt_unclaim(a);
	}
	if (!a) {
		a = attempt_new((*job)->id, (*job)->attempt);
		a->lost_at = steady_now() + MAX(local_host()->lease, pool_missing_lease());
		a->unseen = may_run_remotely(*job);
		if (a->unseen)
			a->lost_at = MAX(a->lost_at, remote_lease_end()) + KILL_TIME;
	}
	if (a->phase >= ATTEMPT_ENDED)
		return a;
	if (!a->job)
		attempt_set_job(a, g_steal_pointer(job), age);
	if (job_is_ahead(a->job) && (start == START_HAPPENED || a->worker)) {
		a->job->started_at = now;
		starts_store_soon(a);
	}
	return a;
}

/*
 * Ops come back in the order in which they ran, so the store's list and ours are of the same
 * moment.  An attempt that the results thread has finished since then is adopted again, which is
 * harmless: its second result changes nothing.
 */
static void
recovery_done(struct op *op)
{
	struct recovery *r = (struct recovery *)op;

	if (op->error)
		return;

	g_autoptr(GHashTable) current = g_hash_table_new(NULL, NULL);
	g_autoptr(GList) known = attempts_all();

	for (guint i = 0; i < r->jobs->len; i++)
		g_hash_table_add(
		    current, adopt_running_job((struct job **)&r->jobs->pdata[i], r->now));
	for (GList *l = known; l; l = l->next)
		if (!g_hash_table_contains(current, l->data))
			attempt_stop(
			    l->data, true, OUTCOME_STALLED, "the store no longer had it running");
	g_strlcpy(store_id, op->result ? get_str(op->result, "id") : "drover", sizeof store_id);
	attempts_check_soon();
	housekeeping_wake();
	claim_request_rescan();
}

void
recovery_run(void)
{
	static const struct op_type recovery_op = { THREAD_WRITER, run_recovery,
		.done = recovery_done, .clear = recovery_clear,
		.activity = "reading the running jobs", .retry_forever = true };

	op_post(op_new(&recovery_op, sizeof(struct recovery), NULL));
}
