/* Runs ops as transactions, and decides what a fault means for each.  For a store thread. */
#pragma once

#include "supervisord/store/backend.h"

/* What a thread hands back to the loop. */
struct delivery {
	GQueue ops;
	struct audit_lines *audit;
	unsigned news;
	bool heard; /* the news is from other hosts */

	bool has_health;
	char *trouble; /* or NULL for well */
	enum store_thread line;
};

struct runner {
	struct db *db;
	enum store_thread line;
	GQueue later; /* ops that stepped out, or wait for the store to come back */
	int64_t later_at, pause;
	bool troubled;
	unsigned owed; /* news of transactions that were rolled back */

	void (*deliver)(struct delivery *d); /* takes it */
	bool (*rest)(int64_t ms);	     /* false if the store is closing */
	/* Moves to ops those that await their turn and are chosen. */
	void (*withdraw)(struct runner *r, bool (*chosen)(const struct op *), GQueue *ops);
};

/* Empties ops: each is delivered, or put in later. */
void batch_run(struct runner *r, GQueue *ops);
