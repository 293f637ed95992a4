/*
 * One blocking connection to the supervisor's socket.  Requests may be pipelined on it.  Callers
 * that send one request at a time should use client.h, which also reconnects.
 */
#pragma once

#include "proto/wire.h"

#define NO_DEADLINE INT64_MAX

/* Asked before each wait.  If it returns true, the call fails with "interrupted". */
typedef bool client_interrupted_fn(void *arg);

struct client_conn {
	int fd;
	char *dir;
	struct inbox in;
	GString *out; /* requests to send; callers may append their own, with ids from 1 */
	size_t sent;  /* how many bytes of out have been sent */
	uint32_t last_id;
	int64_t active_at; /* when data last arrived, or a request was queued */
	int64_t probed_at; /* when the unanswered liveness probe was queued, or 0 */

	client_interrupted_fn *interrupted; /* may be NULL */
	void *arg;
};

/* Connects to the supervisor of dir.  Fails with not_running, forbidden or timeout. */
struct client_conn *client_conn_open(const char *dir, GError **err);
void client_conn_close(struct client_conn *conn);

/* Queues a request and returns its id, or 0 if the supervisor would refuse its size. */
uint32_t client_conn_request(
    struct client_conn *conn, const char *method, const json_t *args, GError **err);

/* Appends a request to out, unless it is beyond the protocol's limits. */
bool request_pack(GString *out, uint32_t id, const char *method, const json_t *args, GError **err);

/*
 * Sends what is queued and waits for a message.  Returns 1 when one has arrived, 0 when the
 * deadline on steady_now() has passed, and -1 if the connection failed: with not_running if it was
 * closed, or timeout if the supervisor has stopped answering.  A slow request is not a failure
 * while the supervisor still answers probes.
 */
int client_conn_receive(
    struct client_conn *conn, struct message *msg, int64_t deadline, GError **err);
