/* The list of connected workers.  worker_session.c adds and removes them. */
#pragma once

#include "supervisord/base/request.h"
#include "supervisord/dispatch/pace.h"
#include "supervisord/jobs/worker_info.h"
#include "supervisord/pool/pool.h"

/* One for each connection.  A claim in flight holds a reference, so it can outlive that. */
struct worker {
	struct peer *peer; /* NULL once it has gone */
	struct process *process;
	struct worker_info *hello; /* as it described itself */
	struct worker_info *info;  /* the same, with its pool and the configuration file's tasks */
	int busy[SLOT_KINDS];	   /* slots that hold an attempt */
	int offered[SLOT_KINDS];   /* slots that a claim in flight may fill */
	int pool_slots;		   /* of its whole pool, or 0 if that is not known */
	bool draining;
	int64_t filled_at; /* steady: when a claim last had a job for every slot that it offered */
	int64_t leased_until; /* steady; its own deadline is no later */

	/* See look_ahead.c. */
	struct {
		GQueue ready; /* of attempts, in the order in which they are to start */
		struct pace pace;
		bool has_backlog; /* its last claim got all that it asked for */
		bool is_claiming, claim_is_recalled;
		int64_t rests_until; /* steady */
	} ahead;
};

const GList *workers_all(void);

/* Takes over hello. */
struct worker *workers_add(struct peer *peer, struct process *process, struct worker_info *hello);
void workers_remove(struct worker *w);

struct worker *worker_ref(struct worker *w);
void worker_unref(struct worker *w);

int worker_running_jobs(const struct worker *w);
bool on_failure_slot_is_free(void);

/* Whether it is to run the command or the URL of the file's task, having no such handler. */
bool worker_runs_as_command(const struct worker *w, const char *task);

/* Makes every worker send a heartbeat now, and so learn of a longer lease. */
void workers_ping(void);
