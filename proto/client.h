/*
 * A blocking client of the supervisor's socket.  It prints nothing and has no global state; one
 * thread may use a client at a time.
 *
 * Each request function connects if necessary, borrows args (NULL for none), and returns the
 * result, or NULL with an error.  They differ in what they do when the connection is lost, as it
 * is when the supervisor restarts.  A request that was not sent whole is always safe to send
 * again, because the supervisor never acts on part of one.
 */
#pragma once

#include "proto/client_conn.h"

/* Zero it and set dir to start.  Call client_disconnect() to release it. */
struct client {
	const char *dir;	  /* the supervisor's directory; borrowed */
	struct client_conn *conn; /* NULL while it is not connected */

	/* Optional callbacks.  Both get arg. */
	client_interrupted_fn *interrupted;
	void (*on_outage)(const char *what, void *arg); /* what is "store" or "supervisor" */
	void *arg;
};

/* Connects, unless it is connected already. */
bool client_connect(struct client *client, GError **err);
void client_disconnect(struct client *client);

/* Sends a request that is safe to repeat.  If the connection closes, it is sent once more. */
json_t *client_query(struct client *client, const char *method, const json_t *args, GError **err);

/* Sends a request that must not run twice.  If the reply is lost, fails with outcome_unknown. */
json_t *client_change(struct client *client, const char *method, const json_t *args, GError **err);

/*
 * Sends a request that is safe to repeat, and retries it until the deadline on steady_now() while
 * the store or the supervisor is unavailable.  The supervisor must be there at first, and may then
 * be gone for a minute at most.  on_outage is called once, if the outage lasts a second.
 */
json_t *client_retry_until(
    struct client *client, const char *method, const json_t *args, int64_t deadline, GError **err);

/* Retries with no limit and no on_outage.  It is for a running job, whose lease is the limit. */
json_t *client_retry_forever(
    struct client *client, const char *method, const json_t *args, GError **err);
