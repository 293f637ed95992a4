/*
 * The state of this run of the supervisor.  The files at the top of supervisord/ set it, and any
 * layer may read it on the loop's thread.  The settings are apart, in config/config.h.
 */
#pragma once

#include <event2/event.h>

#include "lib/base/value.h"

enum phase {
	PHASE_SERVING,
	PHASE_RESTARTING, /* waiting for the store's last ops, after which comes the exec */
	PHASE_STOPPING,	  /* waiting for jobs, then for workers, then for the store */
	PHASE_CLOSED,	  /* the loop has ended */
};

struct supervisor {
	char *dir;
	char *program;	  /* this program's path, where an upgrade will put the next one */
	json_t *flags;	  /* the settings that were given on the command line */
	bool detached;	  /* it logs to the directory's file */
	bool restarted;	  /* it began with a restart's exec */
	bool after_crash; /* the last supervisor left its pid file behind */
	int pid_fd, socket_fd;

	struct event_base *base;
	enum phase phase;
	int64_t started_at;	 /* by wall_now() */
	bool gave_up;		 /* a worker reached max-crashes */
	bool essential_failed;	 /* an essential service has failed */
	bool stop_after_restart; /* a stop came when the restart could no longer be called off */
	bool storing_file;	 /* a start or a reload waits for the store to match the file */
	unsigned clients;	 /* connections to the socket, as control/ counts them */
};

extern struct supervisor supervisor;

/* Fails if the supervisor is stopping or restarting. */
bool supervisor_is_serving(GError **err);
