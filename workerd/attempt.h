/*
 * The attempts in this worker.  An attempt is running until it has a result.  It is then finished,
 * and is kept until the supervisor has acknowledged the result.  When the worker's lease (see
 * lease.h) runs out, every running attempt is killed.
 */
#pragma once

#include <event2/event.h>

#include "proto/job.h"
#include "workerd/job_run.h"

struct attempt {
	struct job_run job; /* only its numbers are left once there is a result */
	int64_t started_at; /* by steady_now() */
	json_t *result;
	const struct kind *kind;
	void *kind_state;
	pid_t unkillable; /* a process of its that may not be signalled, or 0 */
	bool stopping;
	enum outcome stop_outcome;  /* while stopping: what to report if the stop ends it */
	struct event *report_delay; /* set while its result is held back; see attempt_finish() */
	GList node;		    /* in the list of running or of finished attempts */
};

/* One way to run jobs.  kinds.c lists them all. */
struct kind {
	const char *name; /* as in the worker's hello */
	bool (*can_run)(const struct job_run *job);

	/* Leads to exactly one attempt_finish(), perhaps before it returns. */
	void (*start)(struct attempt *a);

	/* Ends the attempt early; with now, it skips the kill grace.  It may be called again. */
	void (*stop)(struct attempt *a, bool now);

	/* Called at exit, when no attempt is running.  It may be NULL. */
	void (*free)(void);
};

/* on_finished is called for each attempt whose result is ready to be reported. */
void attempts_init(void (*on_finished)(struct attempt *a), void (*on_unkillable)(void));
void attempts_free(void);

/* Takes ownership of the job.  If kind is NULL, the attempt fails as one that we cannot run. */
void attempt_start(struct job_run job, const struct kind *kind);

/* Called by the attempt's kind.  Takes ownership of the result. */
void attempt_finish(struct attempt *a, json_t *result);

/* Frees a finished attempt. */
void attempt_free(struct attempt *a);

/* Interrupts that attempt if it is running.  With now, it gets no kill grace. */
void attempt_stop(int64_t job_id, int64_t number, bool now);
void attempts_stop_all(enum outcome outcome, bool now);

/* Extends the lease.  If the old one has run out already, the running attempts are still killed. */
void attempts_renew_lease(int64_t deadline);

guint attempts_running(void);
GList *attempts_finished(void);

/* Returns [{id, attempt}] for all attempts, both running and finished. */
json_t *attempts_to_json(void);

/* The attempt should have ended, and cannot until this process does.  Heartbeats list all such. */
void attempt_note_unkillable(struct attempt *a, pid_t pid);
json_t *attempts_unkillable(void);
