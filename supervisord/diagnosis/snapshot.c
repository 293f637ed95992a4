#include "supervisord/diagnosis/snapshot.h"
#include "supervisord/jobs/local_host.h"

const char *const reason_names[] = {
	[REASON_STORE] = "store",
	[REASON_NO_WORKER] = "no_worker",
	[REASON_HOST_ABSENT] = "host_absent",
	[REASON_GATE] = "gate",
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

static void
release(void *value)
{
	json_decref(value);
}

json_t *
kept(struct db *db, json_t *value)
{
	return value ? db_keep(db, value, release) : NULL;
}

struct survey
survey_take(struct db *db)
{
	g_autoptr(local_host_t) local = local_host_ref();

	return (struct survey){
		.db = db,
		.ctl = db_keep(db, g_strdup(local->ctl), g_free),
		.roster = kept(db, roster_read(db)),
		.queues = kept(db, db_rows(db, "queues", NULL)),
		.running = kept(db, db_rows(db, "running_oldest", ARGS(INT(WORST)))),
		.tally = tally_read(db),
	};
}

const json_t *
lane_first(struct db *db, const struct lane *lane, int64_t priority)
{
	return kept(db,
	    db_row(db, "lane_first",
		ARGS(TEXT(lane->queue), TEXT(lane->host), TEXT(lane->need), INT(priority),
		    INT(INT64_MIN), INT(1))));
}

/* {host: [worker]}: those that would take a job of this lane now, given a free slot. */
static json_t *
takers(const struct survey *s, const struct lane *lane, int64_t *slots)
{
	json_t *by_host = json_object(), *host, *worker;
	size_t i, j;

	json_array_foreach (s->roster, i, host) {
		const char *name = get_str(host, "host");

		if (!get_bool(host, "alive") || !lane_is_on(lane, name))
			continue;
		if (!json_object_get(by_host, name))
			json_object_set_new_nocheck(by_host, name, json_array());
		json_array_foreach (json_object_get(host, "workers"), j, worker) {
			if (get_bool(worker, "planned") || get_bool(worker, "draining") ||
			    !worker_serves(worker, lane))
				continue;
			json_array_append(json_object_get(by_host, name), worker);
			*slots += get_int(worker, "slots", 0);
		}
	}
	return by_host;
}

/* The store knows a job's host but not its worker, so any job that one of them can run counts. */
static bool
occupies(const json_t *job, const json_t *by_host)
{
	struct lane lane = { get_str(job, "queue"), get_str(job, "host"), get_str(job, "need") };
	json_t *worker;
	size_t i;

	json_array_foreach (json_object_get(by_host, get_str(job, "ran_on")), i, worker) {
		if (worker_serves(worker, &lane))
			return true;
	}
	return false;
}

static void
count_slots(const struct survey *s, const struct lane *lane, struct prospect *p)
{
	g_autoptr(json_t) by_host = takers(s, lane, &p->slots);
	size_t i, holders = 0;
	json_t *job;

	json_array_foreach (s->running, i, job) {
		if (!occupies(job, by_host))
			continue;
		if (get_int(job, "place", 0) == 1)
			p->taken += get_int(job, "jobs", 0);
		if (holders < WORST)
			p->holders[holders++] = job;
	}
}

static enum reason
judge(const struct survey *s, const struct lane *lane, struct prospect *p)
{
	p->limits = limits_find(s->queues, lane->queue);
	p->allowance = limits_allow(s->db, p->limits, s->tally);
	if (p->allowance.held == HELD_BY_PAUSE)
		return REASON_QUEUE_PAUSED;

	p->service = roster_service(s->roster, lane);
	if (p->service != SERVICE_READY)
		return p->service == SERVICE_NO_HOST ? REASON_HOST_ABSENT : REASON_NO_WORKER;

	count_slots(s, lane, p);
	if (p->slots == 0)
		return REASON_NO_WORKER;
	if (p->allowance.jobs <= 0)
		return REASON_LIMIT;
	return p->taken >= p->slots ? REASON_NO_SLOT : REASON_READY;
}

struct prospect
lane_prospect(const struct survey *s, const struct lane *lane)
{
	struct prospect p = { 0 };

	p.reason = judge(s, lane, &p);
	return p;
}
