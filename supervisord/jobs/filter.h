/* Choosing jobs, by id or by FILTERS. */
#pragma once

#include "supervisord/store/job.h"

#define STATE_BIT(state) (1U << (state))
#define ANY_STATE (STATE_BIT(JOB_STATES) - 1)
#define UNFINISHED (STATE_BIT(JOB_COMPLETED) - 1)

struct filter {
	const char *states, *queue, *name, *tag, *group;
	int64_t since, until;
	int64_t parent;	     /* or 0 */
	unsigned state_bits; /* the same as states, unless that is NULL */
	bool has_error;
};

/* $3 to $11 of a statement with {{filter}}. */
#define FILTER_CELLS(f) \
	TEXT((f).states), TEXT((f).queue), TEXT((f).name), TEXT((f).tag), INT((f).since), \
	    INT((f).until), INT((f).parent), TEXT((f).group), INT((f).has_error)

/* Only jobs in one of these states can match.  "2h" is two hours before now. */
struct filter filter_read(struct db *db, const json_t *args, unsigned states, int64_t now);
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
