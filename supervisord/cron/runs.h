/*
 * The history of each schedule.  A run records the job that a tick made, or that ticks were
 * skipped.  It keeps a copy of how the job ended, so it still tells that after the job is deleted.
 */
#pragma once

#include "supervisord/store/job.h"

struct run {
	const char *trigger; /* "tick", "manual" or "reboot" */
	int64_t tick;
	int64_t job; /* the id of the job that it made, or 0 */

	/* If it made no job: how many ticks were skipped, from tick to last_tick, and why. */
	int64_t skipped, last_tick;
	const char *reason;
};

void runs_add(struct db *db, const char *schedule, const struct run *run);
bool runs_have_tick(struct db *db, const char *schedule, int64_t tick);

/* Copies the ending of a job that has become final to its run. */
void runs_finish(struct db *db, struct job *job);

/* Deletes one page of the runs that were recorded before this time. */
void runs_expire(struct db *db, int64_t before);

/* For the loop: posts an op for another page, if runs_expire() left any. */
void runs_expire_more(void);
