/* Queues' pauses and limits. */
#pragma once

#include "supervisord/store/db.h"

struct allowance {
	int64_t jobs; /* that may start now; INT64_MAX if nothing limits them */
	enum {
		HELD_BY_NOTHING,
		HELD_BY_PAUSE,
		HELD_BY_MAX_RUNNING,
		HELD_BY_RATE
	} held;
	int64_t more_at; /* when the rate will allow more, or 0 */
};

/* limits is a row of the statement "queues", or NULL; tally is from tally_read(). */
struct allowance limits_allow(struct db *db, const json_t *limits, const GArray *tally);
void limits_spend(struct db *db, const json_t *limits, int64_t started);
const json_t *limits_find(const json_t *queues, const char *queue);
