/* What a worker must be able to do to run a lane's jobs. */
#pragma once

#include "supervisord/store/job.h"
#include "supervisord/store/lane.h"

/* A worker's hello may offer extra slots, beyond those that all jobs compete for. */
enum slot_kind {
	SLOT_USUAL,
	SLOT_ON_FAILURE, /* one on each host, which --on-failure jobs use if they find no other */
	SLOT_UNCOUNTED,	 /* as many as the worker offers, for jobs with --no-slot */
	SLOT_KINDS
};

struct need {
	enum {
		NEED_COMMAND, /* a program or a shell command that the client chose */
		NEED_HTTP,
		NEED_TASK,
	} kind;
	const char *task; /* for NEED_TASK; otherwise NULL */
	bool shell_jobs;  /* only a worker with allow-shell-jobs may run it */
	bool new_supervisor, new_worker;
	enum slot_kind slot;
	bool grouped; /* the jobs have --group, which only claims care about */
};

/* Like job_task(), but a [schedule]'s job may run that schedule's task: see config/schedule.h. */
const char *task_of_spec(const json_t *spec);

/* The result borrows from the argument. */
struct need need_of_spec(const json_t *spec);
struct need need_of_lane(const struct lane *lane);

/* The form that the store keeps: "shell", "http", "task:NAME" or "shell:NAME", after any prefix. */
char *need_to_text(const struct need *need);

/* Whether the lane's jobs may run on this host. */
bool lane_is_on(const struct lane *lane, const char *host);
