/* What the pools tell of themselves. */
#include "supervisord/pool/instance.h"
#include "supervisord/pool/pools.h"

json_t *
pool_planned(void)
{
	json_t *list = json_array();
	const struct pool *pool;

	EACH (pool, staff.pools) {
		const json_t *spec = pool->spec;
		json_int_t slots = pool->seats->len * get_int(spec, "concurrency", 0);

		if (slots > 0 && get_int(spec, "heartbeat_timeout_ms", 0))
			json_array_append_new(list,
			    json_pack("{ss sI so sb sb}", "pool", pool->name, "slots", slots,
				"queues", json_deep_copy(json_object_get(spec, "queue")),
				"allow_shell_jobs", get_bool(spec, "allow_shell_jobs"), "custom",
				get_str(spec, "command") != NULL));
	}
	return list;
}

static const char *
state_of(const struct seat *seat, const struct process *p)
{
	if (!p)
		return seat->backoff ? "backoff" : "starting";
	if (p->draining)
		return "draining";
	return p->attached || !p->timeout ? "running" : "starting";
}

static json_t *
worker_status(const struct seat *seat, const struct process *p)
{
	json_t *w = json_object();
	int crashes = seat ? seat_crashes(seat) : 0;

	set_str(w, "pool", seat ? seat->pool->name : p->pool);
	json_object_set_new(w, "pid", p && p->pid ? json_integer(p->pid) : json_null());
	set_str(w, "state", state_of(seat, p));
	set_int(w, "crash_count", crashes);
	set_int(w, "backoff_ms", seat ? seat->backoff : 0);
	set_int(w, "running_jobs", p ? process_running_jobs(p) : 0);
	set_str(w, "last_error", crashes ? seat->last_error : NULL);
	return w;
}

json_t *
pools_status(void)
{
	json_t *list = json_array();
	const struct process *p;
	const struct pool *pool;
	const struct seat *seat;

	EACH (pool, staff.pools)
		EACH (seat, pool->seats)
			if (seat->process || !staff.held)
				json_array_append_new(list, worker_status(seat, seat->process));
	EACH (p, processes)
		if (!p->seat && !p->dead && (p->pool || p->attached))
			json_array_append_new(list, worker_status(NULL, p));
	return list;
}

json_t *
pools_counts(void)
{
	json_t *counts = json_object();
	const struct pool *pool;

	EACH (pool, staff.pools)
		json_object_set_new(counts, pool->name,
		    json_pack("{sI sI}", "restarts", (json_int_t)pool->restarts, "crashes",
			(json_int_t)pool->crashes));
	return counts;
}
