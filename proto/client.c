#include <poll.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "proto/client.h"

#define SUPERVISOR_OUTAGE_MAX MINUTE
#define REPORT_OUTAGE_AFTER SECOND
#define RETRY_PAUSE 100

/* How far a request got. */
enum delivery {
	ANSWERED, /* perhaps with an error */
	NOT_SENT,
	REPLY_LOST, /* the supervisor may have acted on it */
};

bool
client_connect(struct client *client, GError **err)
{
	if (client->conn)
		return true;
	client->conn = client_conn_open(client->dir, err);
	if (!client->conn)
		return false;
	client->conn->interrupted = client->interrupted;
	client->conn->arg = client->arg;
	return true;
}

void
client_disconnect(struct client *client)
{
	client_conn_close(g_steal_pointer(&client->conn));
}

struct request {
	const char *method;
	const json_t *args;
	int64_t deadline;
	json_t *result;
};

/* Sends the request and waits for its reply.  Disconnects if no reply comes. */
static enum delivery
send_once(struct client *client, struct request *request, GError **err)
{
	struct message msg = { 0 };
	int got;

	if (!client_connect(client, err))
		return NOT_SENT;

	uint32_t id = client_conn_request(client->conn, request->method, request->args, err);
	if (id == 0)
		return ANSWERED;

	while ((got = client_conn_receive(client->conn, &msg, request->deadline, err)) > 0) {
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
		fail(err, ERR_TIMEOUT, "the supervisor in %s did not answer in time", client->dir);

	/* Unsent bytes are part of our request, unless they may be those of a later probe. */
	enum delivery delivery =
	    client->conn->out->len > 0 && !client->conn->probed_at ? NOT_SENT : REPLY_LOST;
	client_disconnect(client);
	return delivery;
}

static bool
error_is(const GError *error, enum error_code code)
{
	return g_error_matches(error, DROVER_ERROR, code);
}

/* Tries again, on a new connection, if the old one was closed and that is safe. */
static enum delivery
send_with_reconnect(struct client *client, struct request *request, bool repeatable, GError **err)
{
	g_autoptr(GError) error = NULL;
	enum delivery delivery = send_once(client, request, &error);

	if (error_is(error, ERR_NOT_RUNNING) &&
	    (delivery == NOT_SENT || (delivery == REPLY_LOST && repeatable)))
		return send_once(client, request, err);
	if (error)
		g_propagate_error(err, g_steal_pointer(&error));
	return delivery;
}

json_t *
client_query(struct client *client, const char *method, const json_t *args, GError **err)
{
	struct request request = { method, args, NO_DEADLINE };

	send_with_reconnect(client, &request, true, err);
	return request.result;
}

json_t *
client_change(struct client *client, const char *method, const json_t *args, GError **err)
{
	struct request request = { method, args, NO_DEADLINE };
	g_autoptr(GError) error = NULL;

	if (send_with_reconnect(client, &request, false, &error) == REPLY_LOST && error)
		fail(err, ERR_OUTCOME_UNKNOWN,
		    "%s. The %s was sent and may have taken effect: look before you repeat it",
		    error->message, method);
	else if (error)
		g_propagate_error(err, g_steal_pointer(&error));
	return request.result;
}

/* Whether the same request may succeed later. */
static bool
is_temporary(enum delivery delivery, const GError *error)
{
	if (delivery != ANSWERED)
		return !error_is(error, ERR_FORBIDDEN);
	return error_is(error, ERR_STORE_UNAVAILABLE) || error_is(error, ERR_OUTCOME_UNKNOWN) ||
	    error_is(error, ERR_NOT_RUNNING);
}

/* Repeats the request until the deadline, or until the supervisor has been gone for outage_max. */
static json_t *
send_with_retries(struct client *client, struct request *request, int64_t deadline,
    int64_t outage_max, GError **err)
{
	int64_t failing_since = 0, last_answer = 0;
	bool report = client->on_outage && outage_max != NO_DEADLINE;

	for (;;) {
		g_autoptr(GError) error = NULL;
		enum delivery delivery = send_once(client, request, &error);
		int64_t now = steady_now();
		bool interrupted = client->interrupted && client->interrupted(client->arg);

		if (request->result)
			return request->result;
		if (!failing_since)
			failing_since = now;
		if (delivery == ANSWERED || !last_answer)
			last_answer = now;

		if (!is_temporary(delivery, error) || interrupted ||
		    now - last_answer >= outage_max) {
			g_propagate_error(err, g_steal_pointer(&error));
			return NULL;
		}
		if (now >= deadline) {
			fail(err, ERR_TIMEOUT, "gave up waiting: %s", error->message);
			return NULL;
		}
		if (report && now - failing_since >= REPORT_OUTAGE_AFTER) {
			client->on_outage(
			    delivery == ANSWERED ? "store" : "supervisor", client->arg);
			report = false;
		}
		poll(NULL, 0, RETRY_PAUSE); /* unlike g_usleep(), it returns on a signal */
	}
}

json_t *
client_retry_until(
    struct client *client, const char *method, const json_t *args, int64_t deadline, GError **err)
{
	/* Allow one more second for a reply that the supervisor sends right at the deadline. */
	struct request request = { method, args, MIN(deadline, NO_DEADLINE - SECOND) + SECOND };

	if (!client_connect(client, err))
		return NULL;
	return send_with_retries(client, &request, deadline, SUPERVISOR_OUTAGE_MAX, err);
}

json_t *
client_retry_forever(struct client *client, const char *method, const json_t *args, GError **err)
{
	struct request request = { method, args, NO_DEADLINE };

	return send_with_retries(client, &request, NO_DEADLINE, NO_DEADLINE, err);
}
