/* Table cells that several commands show. */
#pragma once

#include "ctl/ui/table.h"

/* Returns text such as "paused, max 2, 100/1m", or "" if the queue has no limits. */
char *queue_limits_text(const json_t *queue);

/* Adds a cell for each of QUEUE_COLUMNS, from one row of queue.list. */
/* clang-format off */
#define QUEUE_COLUMNS \
	{ "QUEUE", COLUMN_SHRINKS }, { "RUNNING", COLUMN_RIGHT }, { "WAITING", COLUMN_RIGHT }, \
	{ "HELD", COLUMN_RIGHT }, { "COMPLETED", COLUMN_RIGHT }, { "DEAD", COLUMN_RIGHT }, \
	{ "LIMITS", COLUMN_SHRINKS | COLUMN_OPTIONAL }
/* clang-format on */
void queue_add_counts(table_t *table, const json_t *queue);

/* Adds a cell for the worker's pool, and then one for each of WORKER_COLUMNS. */
/* clang-format off */
#define WORKER_COLUMNS \
	{ "PID", COLUMN_RIGHT }, { "STATE" }, { "JOBS", COLUMN_RIGHT }, \
	{ "CRASHES", COLUMN_RIGHT }, { "BACKOFF", COLUMN_OPTIONAL }
/* clang-format on */
void worker_add_cells(table_t *table, const json_t *worker);

/* Adds a cell with the exit code, signal or HTTP status of an attempt or a schedule's run. */
void attempt_add_exit(table_t *table, const json_t *attempt);
