#include "ctl/common/call.h"
#include "ctl/base/interrupt.h"
#include "ctl/ui/output.h"

#define ABSENCE_MAX MINUTE
#define ABSENCE_NOTED SECOND
#define RETRY_PAUSE 100

enum fate {
	ANSWERED, /* perhaps with an error */
	UNSENT,
	LOST,
};

bool
call_connect(struct ctl *ctl, GError **err)
{
	if (!ctl->link)
		ctl->link = link_open(ctl->dir, err);
	return ctl->link != NULL;
}

void
call_disconnect(struct ctl *ctl)
{
	link_close(g_steal_pointer(&ctl->link));
}

struct request {
	const char *method;
	const json_t *args;
	int64_t deadline;
	json_t *result;
};

static enum fate
send_once(struct ctl *ctl, struct request *request, GError **err)
{
	struct message msg = { 0 };
	int got;

	if (!call_connect(ctl, err))
		return UNSENT;

	uint32_t id = link_request(ctl->link, request->method, request->args, err);
	if (id == 0)
		return ANSWERED;

	while ((got = link_receive(ctl->link, &msg, request->deadline, err)) > 0) {
		bool ours = msg.type == MESSAGE_REPLY && msg.id == id;

		if (ours && msg.error)
			g_propagate_error(err, g_steal_pointer(&msg.error));
		else if (ours)
			request->result = msg.body ? g_steal_pointer(&msg.body) : json_null();
		message_clear(&msg);
		if (ours)
			return ANSWERED;
	}
	if (got == 0)
		fail(err, ERR_TIMEOUT, "the supervisor in %s did not answer in time", ctl->dir);

	/* Half a request is never acted on. */
	enum fate fate = ctl->link->out->len > 0 && !ctl->link->probed ? UNSENT : LOST;
	call_disconnect(ctl);
	return fate;
}

static bool
error_is(const GError *error, enum error_code code)
{
	return g_error_matches(error, DROVER_ERROR, code);
}

/* Tries again, on a new connection, if the old one was closed and that is safe. */
static enum fate
send_safely(struct ctl *ctl, struct request *request, bool repeatable, GError **err)
{
	g_autoptr(GError) error = NULL;
	enum fate fate = send_once(ctl, request, &error);

	if (error_is(error, ERR_NOT_RUNNING) && (fate == UNSENT || (fate == LOST && repeatable)))
		return send_once(ctl, request, err);
	if (error)
		g_propagate_error(err, g_steal_pointer(&error));
	return fate;
}

json_t *
call_query(struct ctl *ctl, const char *method, const json_t *args, GError **err)
{
	struct request request = { method, args, NO_DEADLINE };

	send_safely(ctl, &request, true, err);
	return request.result;
}

json_t *
call_change(struct ctl *ctl, const char *method, const json_t *args, GError **err)
{
	struct request request = { method, args, NO_DEADLINE };
	g_autoptr(GError) error = NULL;

	if (send_safely(ctl, &request, false, &error) == LOST && error)
		fail(err, ERR_OUTCOME_UNKNOWN,
		    "%s. The %s was sent and may have taken effect: look before you repeat it",
		    error->message, method);
	else if (error)
		g_propagate_error(err, g_steal_pointer(&error));
	return request.result;
}

static bool
will_pass(enum fate fate, const GError *error)
{
	if (fate != ANSWERED)
		return !error_is(error, ERR_FORBIDDEN);
	return error_is(error, ERR_STORE_UNAVAILABLE) || error_is(error, ERR_OUTCOME_UNKNOWN) ||
	    error_is(error, ERR_NOT_RUNNING);
}

static json_t *
persist(
    struct ctl *ctl, struct request *request, int64_t deadline, int64_t absence_max, GError **err)
{
	int64_t trouble_since = 0, last_answer = 0;
	bool noted = false;

	for (;;) {
		g_autoptr(GError) error = NULL;
		enum fate fate = send_once(ctl, request, &error);
		int64_t now = steady_now();

		if (request->result)
			return request->result;
		if (!trouble_since)
			trouble_since = now;
		if (fate == ANSWERED || !last_answer)
			last_answer = now;

		if (!will_pass(fate, error) || interrupt_pending() ||
		    now - last_answer >= absence_max) {
			g_propagate_error(err, g_steal_pointer(&error));
			return NULL;
		}
		if (now >= deadline) {
			fail(err, ERR_TIMEOUT, "gave up waiting: %s", error->message);
			return NULL;
		}
		if (!noted && absence_max != NO_DEADLINE && now - trouble_since >= ABSENCE_NOTED) {
			note("the %s is away; waiting for it",
			    fate == ANSWERED ? "store" : "supervisor");
			noted = true;
		}
		nap(RETRY_PAUSE);
	}
}

json_t *
call_persist(
    struct ctl *ctl, const char *method, const json_t *args, int64_t deadline, GError **err)
{
	/* An answer that is due at the deadline gets a moment to arrive. */
	struct request request = { method, args, MIN(deadline, NO_DEADLINE - SECOND) + SECOND };

	if (!call_connect(ctl, err))
		return NULL;
	return persist(ctl, &request, deadline, ABSENCE_MAX, err);
}

json_t *
call_from_job(struct ctl *ctl, const char *method, const json_t *args, GError **err)
{
	struct request request = { method, args, NO_DEADLINE };

	return persist(ctl, &request, NO_DEADLINE, NO_DEADLINE, err);
}

bool
show_result(struct ctl *ctl, json_t *result, void (*show)(struct ctl *, const json_t *))
{
	if (!result)
		return false;
	if (ctl->json)
		print_json(result);
	else
		show(ctl, result);
	json_decref(result);
	return true;
}
