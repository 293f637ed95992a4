/* The workers that are connected: their hello, their heartbeats and their slots. */
#pragma once

#include "supervisord/base/request.h"
#include "supervisord/pool/pool.h"

/* One for each connection. */
struct worker {
	struct peer *peer; /* NULL once it has gone */
	struct process *process;
	json_t *hello;
	json_t *abilities; /* see roster.h */
	int slots, busy, offered;
	int pool_slots; /* of its whole pool, or 0 if that is not known */
	bool draining;
	int64_t leased_until; /* steady; its own deadline is no later */
};

void workers_start(void);
void workers_close(void);
const GList *workers_all(void);

struct worker *worker_ref(struct worker *w);
void worker_unref(struct worker *w);

/* Whether the request is from a worker.  If not, it has been answered. */
bool worker_check(struct request *req);

int worker_room(const struct worker *w);

/* Whether it runs this task as the file's command, having none of its own by that name. */
bool worker_wants_command(const struct worker *w, const char *task);

void workers_ping(void);    /* has them renew their deadlines now */
void workers_refresh(void); /* after the configuration has changed */
