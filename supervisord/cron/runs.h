/* What became of each tick.  A run keeps its job's ending, and so outlasts the job's deletion. */
#pragma once

#include "supervisord/store/job.h"

struct run {
	const char *trigger; /* "tick", "manual" or "reboot" */
	int64_t tick;
	int64_t job; /* or 0, and then: */
	int64_t skipped, last_tick;
	const char *reason;
};

void runs_add(struct db *db, const char *schedule, const struct run *run);
bool runs_have(struct db *db, const char *schedule, int64_t tick);

/* The latest that made a job, or null. */
json_t *runs_last(struct db *db, const char *schedule);

/* {runs, next}, newest first, from before the cursor. */
json_t *runs_page(struct db *db, const char *schedule, int64_t cursor, int64_t limit);

/* For queue_listener. */
void runs_finish(struct db *db, struct job *job);
void runs_expire(struct db *db, int64_t before);

/* On the loop's thread: another page of what runs_expire() had to leave. */
void runs_expire_more(void);
