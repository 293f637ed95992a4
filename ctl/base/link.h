/* A connection to the supervisor.  Most commands want call.h instead. */
#pragma once

#include "proto/wire.h"

#define NO_DEADLINE INT64_MAX

struct link {
	int fd;
	char *dir;
	struct inbox in;
	GString *out; /* wire_request() may append to it; use ids from 1 */
	size_t sent;  /* how much of out has gone */
	uint32_t last_id;
	int64_t heard, probed; /* when it last gave a sign of life, and was since asked for one */
};

/* Fails with not_running, forbidden or timeout. */
struct link *link_open(const char *dir, GError **err);
void link_close(struct link *link);

/* Queues a request, and returns its id; or 0 if the supervisor would refuse its size. */
uint32_t link_request(struct link *link, const char *method, const json_t *args, GError **err);

/* Whether what was appended to out from start on is a message within the protocol's limits. */
bool request_fits(const GString *out, size_t start, GError **err);

/*
 * Sends what is queued until a message arrives (1), the deadline on steady_now() passes (0), or the
 * link fails (-1): with not_running if it was closed, with timeout if the supervisor has stopped
 * answering.  A slow request is no failure while the supervisor answers others.
 */
int link_receive(struct link *link, struct message *msg, int64_t deadline, GError **err);
