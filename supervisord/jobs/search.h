/*
 * The filters that SQL cannot apply alike on both stores: --error and --where.  The store applies
 * the others, and these look at each job that is left.
 */
#pragma once

#include "supervisord/jobs/window.h"

struct match {
	int64_t id;
	enum job_state state;
	int64_t bytes;	   /* about how much it takes to show or to change */
	int64_t failed_at; /* when it finished, or else when its last attempt did */
	const char *cause; /* if the search asked for it */
};

struct search {
	struct window window; /* a search is bounded, and narrows this to what it has covered */
	bool wants_causes;    /* which leaves out the jobs that have no error */
};

/* Whether the request has one of these filters. */
bool search_is_needed(const json_t *args);

/* Returns an array of struct match, which belongs to the transaction. */
const GArray *search_jobs(
    struct db *db, const json_t *args, struct filter filter, struct search *search);
