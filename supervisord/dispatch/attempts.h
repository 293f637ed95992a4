/*
 * The attempts that this host is answerable for, from the claim until the result is stored.  An
 * attempt ends only when its worker says so, or when its processes are known to be gone.
 */
#pragma once

#include <event2/event.h>

#include "lib/base/clock.h"
#include "supervisord/dispatch/workers.h"
#include "supervisord/pool/leftovers.h"
#include "supervisord/store/job.h"

struct attempt {
	struct attempt_id id;
	struct job *job; /* NULL while only a worker has told of it */
	enum {
		ATTEMPT_HELD,	  /* by a worker that is connected */
		ATTEMPT_ADRIFT,	  /* its worker is not, but may come back */
		ATTEMPT_LOST,	  /* it will not; what is left of the attempt is to be killed */
		ATTEMPT_SWEEPING, /* that is under way */
		ATTEMPT_ENDED,	  /* the result is on its way to the store */
	} phase;
	struct worker *worker;	 /* while it is held */
	struct process *process; /* NULL if that is dead, or was the last supervisor's */

	int64_t allowed; /* how long it may run before it is evicted */

	/* Steady times, or 0. */
	int64_t began, evict_at;
	int64_t excused_until; /* from eviction, since its worker has just come back */
	int64_t stop_by;       /* its worker was told to end it, and has until then */
	int64_t lost_at;       /* while it is adrift: its worker's deadline has surely passed */

	/* What this supervisor did to it: stalled, interrupted or evicted; or NO_OUTCOME. */
	enum outcome verdict;
	char *reason;
	bool stopping, defied;

	GSList *repeats; /* requests that report on it again, and must not overtake its result */
};

void attempts_start(struct event_base *base);
void attempts_close(void);
GList *attempts_all(void); /* a list to free */

struct attempt *attempt_new(int64_t job, int64_t number); /* adrift, until it is attached */
struct attempt *attempt_find(int64_t job, int64_t number);
void attempt_set_job(struct attempt *a, struct job *job, int64_t age); /* takes it */
void attempt_attach(struct attempt *a, struct worker *w);
void attempt_give_back(struct attempt *a, enum outcome outcome, const char *reason); /* unstarted */

/* Has its worker end it.  The first verdict stands; with NO_OUTCOME the store has the reason. */
void attempt_stop(struct attempt *a, bool now, enum outcome verdict, const char *reason);
void attempts_stop(bool now, enum outcome verdict, const char *reason);

/* A hello's "running".  attempts_adopt() returns whether it told of any that were not known. */
bool attempts_may_return(const json_t *running, GError **err);
bool attempts_adopt(struct worker *w, const json_t *running);

void attempts_lose_worker(struct worker *w);
void attempts_lose_process(struct process *p);
void attempts_review(void); /* soon */

/* How many there are, and how many of those may still have processes. */
size_t attempts_count(void);
size_t attempts_alive(void);
