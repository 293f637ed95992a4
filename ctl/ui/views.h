/* Pieces of output that one command defines and another shares. */
#pragma once

#include "ctl/ui/table.h"

/* cmd-queue.c: the cells of one row of queue.list, for top too. */
/* clang-format off */
#define QUEUE_COLUMNS \
	{ "QUEUE", COLUMN_SHRINKS }, { "RUNNING", COLUMN_RIGHT }, { "WAITING", COLUMN_RIGHT }, \
	{ "HELD", COLUMN_RIGHT }, { "COMPLETED", COLUMN_RIGHT }, { "DEAD", COLUMN_RIGHT }, \
	{ "LIMITS", COLUMN_SHRINKS | COLUMN_OPTIONAL }
/* clang-format on */
void queue_add_counts(table_t *table, const json_t *queue);

/* cmd-status.c: a worker's pool and then these columns, for top too. */
/* clang-format off */
#define WORKER_COLUMNS \
	{ "PID", COLUMN_RIGHT }, { "STATE" }, { "JOBS", COLUMN_RIGHT }, \
	{ "CRASHES", COLUMN_RIGHT }, { "BACKOFF", COLUMN_OPTIONAL }
/* clang-format on */
void worker_add_cells(table_t *table, const json_t *worker);

/* cmd-get.c: a cell with the exit code, signal or HTTP status, for a schedule's runs too. */
void attempt_add_exit(table_t *table, const json_t *attempt);

/* cmd-doctor.c: one check, for smoke too. */
void check_print(const json_t *check);
