/* The queue as one transaction sees it, and what keeps each lane's jobs from starting. */
#pragma once

#include "supervisord/jobs/coverage.h"
#include "supervisord/jobs/limits.h"
#include "supervisord/store/tally.h"

#define FINDINGS_MAX 5 /* how many problems, or jobs that cause one, are worth naming */

/* In the order in which why lists them: what needs a person comes first. */
enum reason {
	REASON_STORE,
	REASON_NO_WORKER,
	REASON_HOST_ABSENT,
	REASON_GATE,
	REASON_HELD,
	REASON_QUEUE_PAUSED,
	REASON_NO_SLOT,
	REASON_LIMIT,
	REASON_LOCK,
	REASON_DEPENDENCY,
	REASON_EVENT,
	REASON_CHILDREN,
	REASON_BACKOFF,
	REASON_DELAY,
	REASON_SLEEP,
	REASON_READY,
	REASON_RUNNING,
	REASON_FINISHED,
	REASONS
};

extern const char *const reason_names[];

struct running_job {
	int64_t id;
	const char *name;
	struct lane lane;
	const char *ran_on;
	int64_t started_at;
	int64_t lane_count; /* how many of its lane run on that host */
	bool is_oldest;	    /* of those */
};

/* It belongs to the transaction, as does all that is made from it. */
struct snapshot {
	struct db *db;
	const char *ctl; /* how a command to paste starts */
	const struct roster *roster;
	GTree *limits;
	const GArray *running; /* for each lane and host, the FINDINGS_MAX oldest; oldest first */
	const GArray *tally;
};

/* Why a lane's jobs are waiting.  Only what bears on the reason is set. */
struct lane_status {
	enum reason reason;
	enum coverage coverage;
	const struct queue_limits *limits;
	struct allowance allowance;
	int64_t slots, taken;
	const struct running_job *holders[FINDINGS_MAX]; /* of those slots, up to the first NULL */
};

struct waiting_job {
	int64_t id; /* 0 if there is none */
	int64_t priority, since;
};

struct snapshot snapshot_read(struct db *db);
struct lane_status lane_status(const struct snapshot *s, const struct lane *lane);

/* The same, but with the limits of this job's group in place of those of the first job's. */
struct lane_status lane_status_for(const struct snapshot *s, const struct lane *lane, int64_t job);

/* Whether a running job may have a slot that one of this lane's could use. */
bool job_may_occupy_slot(const struct snapshot *s, const struct job *job, const struct lane *lane);

/* The lane's first waiting job that has this priority or a later one. */
struct waiting_job lane_first_job(struct db *db, const struct lane *lane, int64_t priority);
