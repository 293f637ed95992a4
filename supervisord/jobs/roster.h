/*
 * Who is there to run jobs, on every host.
 *
 * A worker is {pool, pid, slots, queues, tasks, kinds, allow_shell_jobs, draining}, with the
 * file's tasks among its own.  A pool whose workers are all away stands in for them, with
 * "planned": true and no pid.
 */
#pragma once

#include "supervisord/store/job.h"

/* [{host, node, pid, version, alive, this_host, heartbeat_at (ms), workers}], this host first. */
json_t *roster_read(struct db *db);

/* From best to worst. */
enum service {
	SERVICE_READY,	   /* a worker takes such jobs, or a pool's will when it is back */
	SERVICE_NO_TASK,   /* the queue has workers, and none can run this */
	SERVICE_NO_SHELL,  /* the queue has workers, and none allows shell jobs */
	SERVICE_NO_WORKER, /* the queue has none */
	SERVICE_NO_HOST,   /* the lane's host is not alive */
};

enum service roster_service(const json_t *roster, const struct lane *lane);
enum service workers_service(const json_t *workers, const struct lane *lane); /* of one host */
bool worker_serves(const json_t *worker, const struct lane *lane);	      /* host aside */

/* Why a lane is not served, and the command that would mend it.  The message ends with it. */
char *service_explain(enum service service, const struct lane *lane, char **command);

bool lane_is_on(const struct lane *lane, const char *host);
const char *lane_task(const struct lane *lane); /* or NULL */
