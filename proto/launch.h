/*
 * How Drover's programs ask the launcher to run a section of the file as its user.
 * supervisord/launcher/main.c has the design.
 *
 * Each run has a connection of its own.  Root reads the requests, so they are structs of a fixed
 * size, with nothing to parse.  Releases talk to each other with them, so members and numbers may
 * only be added at the end.
 *
 *   caller                          root keeper
 *     TASK, POOL, SERVICE or CHECK -->		with the descriptors
 *                                  <-- reply	the process exists, and waits
 *     GO                           -->
 *     SIGNAL, SIGNAL_ALL           -->		at any time
 *     the end of the connection    -->		kills the whole tree
 *                                  <-- reply	all its processes are gone, or left running
 */
#pragma once

#include "lib/os/cgroup.h"

#define LAUNCHER_NAME "drover-launcher" /* of the program, and of the root keepers' processes */
#define LAUNCHER_SOCKET "launcher.sock" /* in run/ */
#define SECRET_VARIABLE "DROVER_JOB_SECRET"

enum launch_op {
	LAUNCH_TASK,
	LAUNCH_POOL,
	LAUNCH_SERVICE,
	LAUNCH_CHECK, /* a service's check */
	LAUNCH_GO,
	LAUNCH_SIGNAL,	   /* to the first process */
	LAUNCH_SIGNAL_ALL, /* after this, the others may outlive the first */
	LAUNCHER_TEST,	   /* would a reload succeed? */
	LAUNCHER_RELOAD,   /* it has no reply */
};

struct launch_request {
	int32_t op;
	int32_t number; /* a signal, a pool's concurrency, or a service's instance */
	int64_t job, attempt;
	char token[72]; /* hexadecimal: a task's secret, or the name of a service's notify socket */
	char name[512]; /* of the section */
};

struct launch_reply {
	int32_t pid, keeper;
	int32_t status;	   /* of the first process, from wait(2) */
	int32_t temporary; /* the error may not happen again */
	struct usage usage;
	char subject[PATH_MAX]; /* the user of a run; the file, for LAUNCHER_TEST */
	char error[2048];	/* why nothing ran; otherwise empty */
	int32_t left_running;	/* it ended by itself, and its section has leave_running */
};

/* A run, as its caller sees it.  A process has one at a time. */
struct launched {
	const char *dir;
	int fd; /* becomes readable when the run has ended */
	struct launch_reply report;
};

/*
 * Starts the section, in the cgroup unless that is NULL.  fds are its descriptors from 0 on.  Then
 * report.pid is set.  The error is ERR_INVALID if asking again would not help.  An error that comes
 * later, as from exec, ends the run.
 */
bool launched_start(struct launched *run, const char *dir, const struct launch_request *request,
    const int *fds, size_t count, const struct cgroup *cgroup, GError **err);

void launched_signal(const struct launched *run, enum launch_op op, int sig);

/* Kills what is left, waits until it is gone, and fills in the report. */
void launched_end(struct launched *run);

/*
 * Runs the section in place of the caller, with the caller's standard descriptors.  It passes
 * signals on, and exits as the section does.  If the caller is killed, so is the section.
 * started is -1, or an eventfd to write to once the launcher has taken the request.
 */
G_NORETURN void launch_stand_in(const char *dir, const struct launch_request *request, int started);

/* What another process is running through the launcher. */
struct launched_pids {
	pid_t keeper; /* the root keeper, which leads the session and is the last to go */
	pid_t first;
};

/* False once nothing is left of that run.  This works when the caller of the run has died, too. */
bool launched_by(const char *dir, pid_t caller, struct launched_pids *pids);

/* These never block. */
bool launcher_is_running(const char *dir);
void launcher_reload(const char *dir);

/* Whether the launcher's file is this one, and is good. */
bool launcher_test(const char *dir, const char *file, GError **err);

/* Waits for one packet, into a struct that it clears first.  fds may be NULL. */
bool launch_receive(int fd, void *packet, size_t size, GArray *fds, int timeout_ms);
