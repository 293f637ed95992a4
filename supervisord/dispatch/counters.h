/*
 * Figures by queue, for the metrics, and those among them that this run of the supervisor counts.
 */
#pragma once

#include "proto/job.h"

#define DURATION_BOUNDS 12

/* The upper bounds of the histogram's buckets.  A last bucket takes the rest. */
extern const int64_t duration_bounds[DURATION_BOUNDS];

struct series {
	/* Read from the store. */
	int64_t jobs[JOB_STATES], oldest;
	bool paused;

	/* Counted here. */
	int64_t outcomes[OUTCOMES], buckets[DURATION_BOUNDS + 1], duration;
};

/* Zero it to start. */
struct series_table {
	GTree *queues; /* of struct series, by name */
	size_t label_bytes;
};

/* Finds or adds a queue.  Past a budget, new queues share one series, to bound memory and text. */
struct series *series_of(struct series_table *table, const char *queue);
void series_table_clear(struct series_table *table);

/* For the loop's thread: the attempts that have ended here. */
void counters_add(const char *queue, enum outcome outcome, int64_t duration);
const struct series_table *counters_all(void);
void counters_free(void);
