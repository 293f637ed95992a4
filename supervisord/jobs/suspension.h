/*
 * What a job that has started is waiting for.  It is kept in the job's column gate, from the moment
 * that the job asks to wait until it may run again.  Such a job has no process, timer or memory.
 */
#pragma once

#include "supervisord/store/job.h"

enum suspension_kind {
	NOT_SUSPENDED,
	SUSPENDED_AT_GATE, /* paused */
	SUSPENDED_SLEEP,   /* delayed */
	SUSPENDED_SNOOZE,  /* delayed, by its worker's job.done */
	SUSPENDED_AWAIT,   /* blocked */
	SUSPENDED_JOIN,	   /* blocked */
	SUSPENDED_HOLD,	   /* paused, by --hold-on-failure */
	SUSPENSION_KINDS
};

extern const char *const suspension_kind_names[];

struct suspension {
	enum suspension_kind kind;
	const char *name;    /* of the gate, sleep, event or set of children; or NULL */
	const char *message; /* a gate's question, or NULL */
	int64_t until;	     /* the end of a sleep, or of a timeout; or 0 */
};

/* Also for a job whose attempt is being ended so that it can wait.  The transaction owns it. */
struct suspension suspension_of(struct db *db, const struct job *job);

/* Changes the job in memory. */
void suspension_set(struct db *db, struct job *job, struct suspension suspension);

/* Whether the job is paused because it failed. */
bool job_is_held(struct db *db, const struct job *job);
