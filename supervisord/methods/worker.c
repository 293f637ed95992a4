/* The methods that only workers call. */
#include <inttypes.h>

#include "lib/base/error.h"
#include "proto/wire.h"
#include "supervisord/dispatch/attempts.h"
#include "supervisord/dispatch/results.h"
#include "supervisord/dispatch/worker_session.h"
#include "supervisord/dispatch/workers.h"
#include "supervisord/jobs/local_host.h"
#include "supervisord/jobs/worker_info.h"
#include "supervisord/methods/methods.h"
#include "supervisord/pool/leftovers.h"
#include "supervisord/pool/pool.h"
#include "supervisord/store/store.h"

#define SLOTS_MAX 100000

static const struct field hello_fields[] = {
	{ "version", FIELD_INT, "N", "the worker protocol's version", FIELD_REQUIRED,
	    .max = INT32_MAX },
	{ "slots", FIELD_INT, "N", "how many jobs it runs at once", FIELD_REQUIRED, .min = 1,
	    .max = SLOTS_MAX },
	{ "extra_slots", FIELD_INT, .max = SLOTS_MAX },
	{ "revision", FIELD_INT, .max = INT32_MAX },
	{ "queues", FIELD_NAME, .flags = FIELD_LIST },
	{ "tasks", FIELD_NAME, .flags = FIELD_LIST },
	{ "kinds", FIELD_NAME, .flags = FIELD_LIST },
	{ "allow_shell_jobs", FIELD_BOOL },
	{ "draining", FIELD_BOOL },
	{ 0 },
};

/* Keys that this version does not know are ignored, since the worker may be of a later one. */
static json_t *
known_keys(const json_t *args)
{
	json_t *known = json_object();

	for (const struct field *f = hello_fields; f->key; f++)
		if (json_object_get(args, f->key))
			json_object_set(known, f->key, json_object_get(args, f->key));
	return known;
}

bool
worker_hello_check(json_t *args, GError **err)
{
	g_autoptr(json_t) known = known_keys(args);

	if (get_int(known, "version", WORKER_VERSION) != WORKER_VERSION)
		return fail(err, ERR_INVALID,
		    "the worker speaks version %" PRId64
		    " and this supervisor %d; use ones that match",
		    get_int(known, "version", 0), WORKER_VERSION);
	if (!fields_check(FIELD_TABLES(hello_fields), known, err))
		return false;
	json_object_update(args, known);
	return true;
}

static struct worker_info *
read_hello(const struct request *req, GError **err)
{
	if (req->peer->worker) {
		fail(err, ERR_WRONG_STATE, "this connection has said hello already; open another");
		return NULL;
	}

	g_autoptr(json_t) hello = worker_hello_check(req->args, err) ? known_keys(req->args) : NULL;

	return hello ? worker_info_from_json(hello) : NULL;
}

static GArray *
read_running(const json_t *list)
{
	GArray *ids = g_array_new(false, false, sizeof(struct attempt_id));

	for (size_t i = 0; i < json_array_size(list); i++) {
		struct attempt_id id = report_attempt_id(json_array_get(list, i));

		g_array_append_val(ids, id);
	}
	return ids;
}

static json_t *
renew_lease(struct worker *w)
{
	struct worker_lease lease = worker_renew_lease(w);

	return json_pack("{sI sI sb}", "lease_ms", (json_int_t)lease.length, "heartbeat_ms",
	    (json_int_t)lease.interval, "lease_pauses", !store_is_shared() && !w->peer->address);
}

void
method_worker_hello(struct request *req)
{
	g_autoptr(GError) err = NULL;
	g_autoptr(GArray) running = read_running(json_object_get(req->args, "running"));
	struct worker_info *hello = read_hello(req, &err);
	struct process *launched = pool_find_launched(req->peer->pid, req->peer->uid);

	/* It may have exited since it was let in, and must not then pass for a worker of ours. */
	if (hello && !launched && !peer_is_owner(req->peer) && !req->peer->token)
		fail(&err, ERR_FORBIDDEN, "this process is not a worker of any pool");
	if (err || !attempts_may_adopt(running, &err)) {
		g_clear_pointer(&hello, worker_info_unref);
		req->answer(req, NULL, err);
		return;
	}
	struct worker *w = worker_session_open(req->peer, launched, hello);
	json_t *answer = renew_lease(w);
	set_int(answer, "version", WORKER_VERSION);
	set_str(answer, "host", local_host()->host);
	g_autoptr(json_t) unkillable = json_incref(json_object_get(req->args, "unkillable"));
	req->answer(req, answer, NULL);
	worker_session_resume(w, running);
	worker_session_note_unkillable(w, unkillable);
}

/* Returns NULL, having answered the request, if its connection has not said hello. */
static struct worker *
require_worker(struct request *req)
{
	g_autoptr(GError) err = NULL;

	if (req->peer->worker)
		return req->peer->worker;
	fail(&err, ERR_WRONG_STATE, "this connection is not a worker's; send worker.hello first");
	req->answer(req, NULL, err);
	return NULL;
}

void
method_worker_heartbeat(struct request *req)
{
	struct worker *w = require_worker(req);

	if (!w)
		return;
	pool_note_heartbeat(w->process);
	worker_session_note_unkillable(w, json_object_get(req->args, "unkillable"));
	req->answer(req, renew_lease(w), NULL);
}

void
method_worker_draining(struct request *req)
{
	if (req->peer->pid)
		pool_retire(req->peer->pid);
	struct worker *w = require_worker(req);

	if (!w)
		return;
	req->answer(req, json_object(), NULL);
	worker_session_drain(w);
}

void
method_job_done(struct request *req)
{
	struct worker *w = require_worker(req);

	if (!w)
		return;
	/* A worker that sends results is alive, even if its heartbeat waits behind them. */
	pool_note_heartbeat(w->process);
	attempt_report(req);
}
