/* Choosing jobs, by id or by FILTERS. */
#pragma once

#include "supervisord/store/job.h"

/* A filter is tried on this many ids at a time, so that no statement runs long. */
#define WINDOW 20000

#define STATE_BIT(state) (1U << (state))
#define ANY_STATE (STATE_BIT(JOB_STATES) - 1)
#define UNFINISHED (STATE_BIT(JOB_COMPLETED) - 1)

struct filter {
	const char *states, *queue, *name, *tag, *group;
	int64_t since, until;
	int64_t parent; /* or 0 */
};

/* $3 to $10 of a statement with {{filter}}. */
#define FILTER_CELLS(f) \
	TEXT((f).states), TEXT((f).queue), TEXT((f).name), TEXT((f).tag), INT((f).since), \
	    INT((f).until), INT((f).parent), TEXT((f).group)

/* Only jobs in one of these states can match.  "2h" is two hours before now. */
struct filter filter_read(struct db *db, const json_t *args, unsigned states, int64_t now);
bool filter_is_only(struct filter filter, enum job_state state);
bool filter_given(const json_t *args);

/* Checks what the fields' types do not.  filter_ids() calls it. */
bool filter_check(const json_t *args, GError **err);

/*
 * The request's ids, sorted; or NULL if it has filters, or "all", instead.  It is an error to have
 * both or neither.
 */
bool filter_ids(const json_t *args, GArray **ids, GError **err);

/* Fails with the first of these that is not there. */
bool ids_exist(struct db *db, const GArray *ids, GError **err);

/* The ids of the oldest jobs with this tag, at most so many. */
GArray *jobs_with_tag(struct db *db, const char *tag, int64_t most);
