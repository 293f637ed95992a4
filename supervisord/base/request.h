/*
 * A client and its request, as the layers below control/ see them.  They answer through the
 * callbacks, and know nothing of sockets.
 */
#pragma once

#include <sys/types.h>

#include "lib/base/value.h"

/* The client, as the kernel identifies it.  It is not freed before its last request is answered. */
struct peer {
	uid_t uid;
	pid_t pid;
	int64_t login_uid; /* -1 if unset */
	char *user;
	bool in_group; /* it is a member of the socket's group */
	bool gone;     /* it has disconnected */

	/* For a client from the network, which has no uid and no pid; otherwise NULL. */
	char *address;
	struct token *token; /* NULL too until one is accepted */
	bool by_session;     /* a browser has shown a session, which stands for that token */

	void (*notify)(struct peer *peer, const char *method, const json_t *map);
	void (*hang_up)(struct peer *peer);  /* takes effect later in this turn of the loop */
	void (*on_gone)(struct peer *peer);  /* set by whoever keeps the pointer; drop it there */
	size_t (*unsent)(struct peer *peer); /* bytes that it has yet to read */
	struct worker *worker;		     /* after worker.hello */
};

/* Whether it is root or the supervisor's user. */
bool peer_is_owner(const struct peer *peer);

struct request {
	json_t *args; /* checked against the method's fields, unless the method is a worker's */
	struct peer *peer;

	/* Call it once, on the loop's thread.  It takes the result and frees the request. */
	void (*answer)(struct request *req, json_t *result, const GError *error);

	const char *method;
	size_t size; /* on the wire */
};

typedef void method_fn(struct request *req);

/* For work that a signal can ask for too, in which case req is NULL and an error is logged. */
void request_answer_or_log(struct request *req, json_t *result, const GError *error);
