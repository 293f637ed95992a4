/*
 * The attempts that this host is responsible for, from the claim until the result is stored.
 *
 * The guarantee is that a job never runs beside an earlier attempt of itself.  So an attempt ends,
 * and its job can be claimed again, only when its worker reports it or when its processes are known
 * to be gone.  A lost connection proves neither: the worker may be back in a moment.
 *
 *	READY --> HELD <--> DETACHED --> LOST --> SWEEPING
 *	  |         |                                |
 *	  `---------`-----------> ENDED <------------'
 */
#pragma once

#include "supervisord/dispatch/job_progress.h"
#include "supervisord/dispatch/workers.h"
#include "supervisord/pool/leftovers.h"
#include "supervisord/store/job.h"

#define KILL_TIME 200 /* for a keeper to act on its deadline */

struct attempt {
	struct attempt_id id;
	struct job *job; /* NULL while only a worker has told of it */
	enum {
		ATTEMPT_HELD,	  /* by a worker that is connected */
		ATTEMPT_DETACHED, /* its worker is not connected, but may come back */
		ATTEMPT_LOST, /* its worker is dead or past its lease, or came back without it */
		ATTEMPT_SWEEPING, /* whatever processes it left are being killed */
		ATTEMPT_ENDED,	  /* the result is on its way to the store */
		ATTEMPT_READY,	  /* it was claimed ahead, and waits for a slot */
	} phase;
	struct worker *worker;	 /* while it is held */
	enum slot_kind slot;	 /* that it has there */
	struct process *process; /* its worker's; NULL if that is dead, or has not been back yet */
	char *run_as;		 /* the user of its worker's pool, or NULL */
	char *holder; /* the user of the last worker that held it, if this supervisor knows */
	bool unseen;  /* that worker may be remote, so only its lease can tell that it has gone */
	int64_t evict_after; /* how long it may run, if its worker ignores its timeout */

	/* Steady times, or 0. */
	int64_t began, evict_at;
	int64_t no_evict_until; /* its worker has just come back, and may be about to report it */
	int64_t stop_by;	/* its worker was told to end it, and has until then */
	int64_t lost_at;	/* while it is detached: its worker's lease has surely run out */

	/* Why this supervisor ended it: stalled, interrupted or evicted.  Otherwise NO_OUTCOME. */
	enum outcome imposed_outcome;
	char *reason;
	bool stopping, stop_ignored;
	GSList *repeated_reports;      /* requests that must not overtake its first result */
	struct job_progress *progress; /* NULL until the job reports some */
	bool has_streamed;	       /* its worker has sent job.output */
	bool unkillable;	       /* its worker has tried to end it, and is not to blame */

	/* For one that was claimed ahead. */
	struct worker *ready_for;
	GList link;	      /* in that worker's list */
	int64_t start_by;     /* steady */
	int64_t clock_offset; /* as in struct claim */
	bool never_began;     /* so far */
};

/* One timer serves the deadlines of all attempts.  It calls check when the earliest has come. */
void attempts_start(struct event_base *base, void (*check)(void));
void attempts_close(void);
void attempts_check_at(int64_t at); /* steady; 0 is a time that is not set */
void attempts_check_soon(void);

GList *attempts_all(void); /* the caller frees the list */
size_t attempts_count(void);
size_t attempts_alive(void); /* those that may still have processes */

struct attempt *attempt_new(int64_t job, int64_t number); /* it starts as detached */
struct attempt *attempt_find(int64_t job, int64_t number);
void attempt_set_job(struct attempt *a, struct job *job, int64_t age); /* takes over the job */
void attempt_attach(struct attempt *a, struct worker *w);

/* Takes over a job that a claim has returned.  It returns NULL if there is nothing more to do. */
struct attempt *attempt_of_claim(struct job *job);

/* For a job that was claimed ahead: it waits for a slot, and then begins or is given back. */
void attempt_keep_ready(
    struct attempt *a, struct worker *w, int64_t start_by, int64_t clock_offset);
void attempt_begin(struct attempt *a);
void attempt_unclaim(struct attempt *a);

/* Ends an attempt that was never sent to a worker. */
void attempt_give_back(struct attempt *a, enum outcome outcome, const char *reason);

/* Takes a worker's job.done, and answers it once the result is stored. */
void attempt_report(struct request *req);

/* Ends one that was lost, with the outcome imposed on it, once its processes are gone. */
void attempt_end_swept(struct attempt *a);

/* Says why this supervisor ends it.  The first outcome that is imposed stands. */
void attempt_impose_outcome(struct attempt *a, enum outcome outcome, const char *reason);

/*
 * Imposes the outcome, and tells its worker to end it, with no grace if now is set.  Give
 * NO_OUTCOME if the job's row already has a requested outcome.
 */
void attempt_stop(struct attempt *a, bool now, enum outcome outcome, const char *reason);
void attempts_stop(bool now, enum outcome outcome, const char *reason);

/* If it is interrupted from now on, its job is dead for this reason, and does not run again. */
void attempt_forbid_rerun(struct attempt *a, const char *reason);

/*
 * For a hello: running has the struct attempt_id of each attempt that the worker holds.
 * attempts_adopt() returns whether some of them were not known here.
 */
bool attempts_may_adopt(const GArray *running, GError **err);
bool attempts_adopt(struct worker *w, const GArray *running);

/* A worker's connection has closed, or its process has died. */
void attempts_lose_worker(struct worker *w);
void attempts_lose_process(struct process *p);
