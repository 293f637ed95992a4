/*
 * What "cancel", "retry" and "edit" share: choosing the jobs, locking them, and counting.  Up to a
 * page of ids is changed in one transaction, all or none.  More ids, or a filter, go a page at a
 * time.
 */
#pragma once

#include "supervisord/store/job.h"
#include "supervisord/store/store.h"

struct change_progress {
	int64_t next, last; /* the ids still to go through; newer jobs are left alone */
	int64_t asked_at;
	int64_t count, skipped, dependents;
	guint stopping; /* the length of that list */
};

struct change {
	struct op op;
	const struct change_action *action;
	GArray *ids; /* or NULL for a filter */
	bool dry_run;
	GHashTable *chosen; /* for check_parents: the ids of the jobs taken so far */
	GArray *stopping;   /* the ids of running jobs that were asked to end */
	struct change_progress committed, latest; /* a page may be rolled back and run again */

	/* For the action to set. */
	const struct roster *roster; /* it is forgotten with each transaction */
	char *warning;
};

struct change_action {
	const char *past;      /* "cancelled", for messages */
	const char *statement; /* it locks and reads the jobs */
	unsigned states;       /* in which a job can be changed */
	const char *states_text;

	/* Optional: whether it is for this job at all.  A filter passes over others in silence. */
	bool (*concerns)(struct db *db, struct job *job, GError **err);

	/* Optional: whether other jobs can stand in this one's way, and whether one does. */
	bool (*needs_check)(struct job *job);
	bool (*check)(struct db *db, struct change *c, struct job *job, GError **err);

	/* Optional: the same for its parents, some of which this request may be changing too. */
	bool (*check_parents)(struct db *db, struct job *job, GHashTable *chosen, GError **err);

	void (*apply)(struct db *db, struct change *c, struct job **jobs, size_t n);
	void (*preview)(
	    struct db *db, struct change *c, struct job **jobs, size_t n); /* optional */

	/* On the loop, after the last page.  It may add to op.result, or take over the request. */
	void (*on_finished)(struct change *c);
};

void change_start(struct request *req, const struct change_action *action);
