/* One run of the supervisor: it starts the parts, reconfigures them and stops them. */
#pragma once

#include <event2/event.h>
#include <signal.h>

#include "supervisord/base/request.h"
#include "supervisord/config/config.h"

enum phase {
	PHASE_SERVING,
	PHASE_RESTARTING, /* what is on its way to the store lands, and then comes the exec */
	PHASE_STOPPING,
	PHASE_CLOSED, /* the loop has ended */
};

struct supervisor {
	char *dir;
	char *program; /* this one, by the path at which an upgrade will appear */
	json_t *flags;
	bool detached; /* it logs to the directory's file */
	struct config config;
	int pid_fd, socket_fd;
	GArray *clients; /* of struct spared: those that are handed through a restart */
	bool restarted;

	struct event_base *base;
	enum phase phase;
	int64_t started_at;
	bool gave_up;
};

extern struct supervisor supervisor;

/* The signals that it reads from a descriptor.  All threads must have them blocked. */
void supervisor_signals(sigset_t *set);

/*
 * Serves, with all above base filled in, and returns the status to exit with; or RUN_AGAIN, having
 * closed all but what the next program is to be handed.
 */
#define RUN_AGAIN (-1)
int supervisor_run(void);

/* Ends the loop once nothing is on its way to the store. */
void supervisor_wind_up(void);

/* Fails if it is stopping or restarting. */
bool supervisor_is_serving(GError **err);

/* A request of NULL stands for a signal. */
method_fn supervisor_stop, supervisor_reload, supervisor_restart;

/* Answers with the result, or else the error, which it logs if no client asked. */
void supervisor_answer(struct request *req, json_t *result, const GError *error);
