/* The free slots that the loop offers to a claim. */
#pragma once

#include "supervisord/jobs/worker_info.h"

/* Some of one worker's free slots, all of one kind. */
struct offer {
	void *owner; /* the loop's own record of the worker, which is not touched here */
	struct worker_info *info;
	int slots;
	GPtrArray *jobs; /* those that were claimed for it */
	enum slot_kind kind;
	const GArray *siblings; /* all offers of its claim, itself included */

	/* For slots that are not free yet; see dispatch/look_ahead.c. */
	bool is_ahead;
	int64_t least_urgent; /* the last priority among the jobs that are ready for them already */
	bool is_closed;	      /* the next job may not be claimed ahead, so it takes no more */
	bool is_overtaken; /* a job was seen that may have to start before those that are ready */
};

bool offer_serves(const struct offer *offer, const struct lane *lane);

/* The host's one SLOT_ON_FAILURE is offered through each worker, and the first job takes it. */
int offer_free_slots(const struct offer *offer); /* 0 for NULL */
