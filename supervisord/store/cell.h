/* The values that go into a statement as parameters, and come out of it as columns. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* A column's text ends in NUL, and is valid only during the call of the row_fn that gets it. */
struct cell {
	enum cell_type {
		CELL_END,
		CELL_INT,
		CELL_TEXT, /* UTF-8 */
		CELL_BLOB,
		CELL_IDS, /* int64_t[], as $1 of a statement with {{in_ids}} */
	} type;
	bool null;
	int64_t n; /* the number, or the length of a blob, a list or a column's text */
	const void *p;
};

/* clang-format off */
#define INT(n) { CELL_INT, false, (n), NULL }
#define INT_IF(cond, n) { CELL_INT, !(cond), (n), NULL }
#define TEXT(s) { CELL_TEXT, false, 0, (s) } /* a NULL pointer is SQL NULL */
#define BLOB(p, len) { CELL_BLOB, false, (int64_t)(len), (p) }
#define IDS(ids, len) { CELL_IDS, false, (int64_t)(len), (ids) }
#define ARGS(...) ((const struct cell[]){ __VA_ARGS__, { CELL_END } })
/* clang-format on */

typedef void row_fn(const struct cell *column, void *arg);

size_t cells_count(const struct cell *args); /* of a list made with ARGS() */

/* A table of cells for db_many().  cells_add() appends one row. */
GArray *cells_new(void);
void cells_add(GArray *cells, const struct cell *args);
