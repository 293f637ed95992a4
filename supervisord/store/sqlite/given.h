/*
 * The virtual table "given", whose rows are a table of cells, in the columns c1, c2 and so on.
 *
 * Each run of an INSERT opens every index of its table, which costs more than adding a row does.
 * So a statement that adds many rows selects them from here, and runs once.
 */
#pragma once

#include <sqlite3.h>

#include "supervisord/store/cell.h"

struct given {
	const struct cell *cells;
	size_t columns, rows;
};

/* The table shows whatever *given holds when a statement runs.  Returns SQLite's result code. */
int given_table_create(sqlite3 *conn, struct given *given);
