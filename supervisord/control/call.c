#include "supervisord/control/call.h"

#include "lib/base/error.h"
#include "supervisord/base/log.h"
#include "supervisord/base/thread.h"
#include "supervisord/control/methods.h"
#include "supervisord/dispatch/results.h"
#include "supervisord/jobs/client_waits.h"

struct call {
	struct request request;
	uint32_t id;
	size_t weight;
	bool waits;
	struct client_wait *for_jobs; /* or NULL */
};

static void
answer(struct request *req, json_t *result, const GError *error)
{
	ASSERT_LOOP_THREAD();

	struct call *call = (struct call *)req;
	struct caller *caller = (struct caller *)req->peer;

	if (error)
		log_debug("%s of pid %d failed: %s", req->method, req->peer->pid, error->message);
	client_wait_end(call->for_jobs);
	load_remove(&caller->load, call->weight, call->waits);
	caller->reply(caller, call->id, result, error);
	json_decref(result);
	json_decref(req->args);
	g_free(call);
}

/* A worker drops a result that is refused, and its job would then count as running for ever. */
static void
salvage_result(struct message *msg)
{
	if (!msg->readable || !g_str_equal(msg->method, "job.done"))
		return;
	msg->body = g_steal_pointer(&msg->readable);
	report_mark_unreadable(msg->body, msg->error);
	g_clear_error(&msg->error);
}

void
call_start(struct caller *caller, struct message *msg)
{
	salvage_result(msg);

	g_autoptr(GError) err = g_steal_pointer(&msg->error);
	const struct method *m =
	    err ? NULL : method_for_request(msg->method, &caller->peer, msg->body, &err);
	bool waits = m && (m->flags & METHOD_WAITS);

	if (waits && !load_may_wait(&caller->load, msg->size))
		fail(&err, ERR_TOO_LARGE, "too many requests are waiting; wait for one at a time");
	else if (m && (m->flags & METHOD_FIRST) && caller->has_called)
		fail(&err, ERR_WRONG_STATE, "%s must be a connection's first request", m->name);
	caller->has_called = true;
	if (!m || err) {
		caller->reply(caller, msg->id, NULL, err);
		return;
	}

	struct call *call = g_new(struct call, 1);

	*call = (struct call){
		.request = { g_steal_pointer(&msg->body), &caller->peer, answer, m->name,
		    msg->size },
		.id = msg->id,
		.weight = load_weight(msg->size, m->flags & METHOD_BULKY),
		.waits = waits,
	};
	load_add(&caller->load, call->weight, waits);
	if (!g_str_equal(m->name, "worker.heartbeat"))
		log_debug("%s from pid %d, of %zu bytes", m->name, caller->peer.pid, msg->size);
	if (m->flags & METHOD_AWAITS_JOBS)
		call->for_jobs = client_wait_begin(&call->request);
	if (caller->peer.address)
		rights_call(&call->request, m->remote.subject, m->handle);
	else
		m->handle(&call->request);
}
