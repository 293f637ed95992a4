/* The queue at one moment, and what keeps each lane's jobs from starting. */
#pragma once

#include "supervisord/jobs/limits.h"
#include "supervisord/jobs/roster.h"
#include "supervisord/store/tally.h"

#define WORST 5 /* how many findings, or culprits, are worth naming */

/* In the order in which why lists them: what needs a person comes first. */
enum reason {
	REASON_STORE,
	REASON_NO_WORKER,
	REASON_HOST_ABSENT,
	REASON_GATE,
	REASON_QUEUE_PAUSED,
	REASON_NO_SLOT,
	REASON_LIMIT,
	REASON_LOCK,
	REASON_DEPENDENCY,
	REASON_BACKOFF,
	REASON_DELAY,
	REASON_READY,
	REASON_RUNNING,
	REASON_FINISHED,
	REASONS
};

extern const char *const reason_names[];

/* It belongs to the transaction, as does all that is made from it. */
struct survey {
	struct db *db;
	const char *ctl; /* how a command to paste starts */
	const json_t *roster, *queues;
	const json_t *running; /* of each lane on each host the WORST oldest, oldest first */
	const GArray *tally;
};

/* What a lane's waiting jobs are up against.  Only what bears on the reason is set. */
struct prospect {
	enum reason reason;
	enum service service;
	const json_t *limits;
	struct allowance allowance;
	int64_t slots, taken;
	const json_t *holders[WORST]; /* rows of running, up to the first NULL */
};

struct survey survey_take(struct db *db);
struct prospect lane_prospect(const struct survey *s, const struct lane *lane);

/* {id, priority, since} of the first waiting job with this priority or a later one, or NULL. */
const json_t *lane_first(struct db *db, const struct lane *lane, int64_t priority);

/* Gives a value, or NULL, to the transaction. */
json_t *kept(struct db *db, json_t *value);
