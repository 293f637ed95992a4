/* Tables for people.  Cells are added left to right, row after row, and are escaped here. */
#pragma once

#include "ctl/ui/output.h"

enum {
	COLUMN_RIGHT = 1 << 0,
	COLUMN_SHRINKS = 1 << 1,  /* its cells are cut to make the table fit a terminal */
	COLUMN_OPTIONAL = 1 << 2, /* left out if all its cells are empty */
};

struct column {
	const char *title; /* NULL ends a list of columns */
	unsigned flags;
};

typedef struct table table_t;

table_t *table_new(const struct column *columns);
void table_free(table_t *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(table_t, table_free)

void table_text(table_t *table, const char *text); /* NULL or "" shows as "-" */
void table_coloured(table_t *table, enum colour colour, const char *text);
void table_state(table_t *table, const char *state);
void table_int(table_t *table, int64_t n);
void table_error_count(table_t *table, int64_t n); /* highlighted unless it is 0 */
void table_printf(table_t *table, const char *fmt, ...) G_GNUC_PRINTF(2, 3);
size_t table_rows(const table_t *table);

/* Appends the table, at most width columns wide.  A width of 0 is no limit. */
void table_render(const table_t *table, GString *out, int width);
void table_print(const table_t *table);
void table_print_or(const table_t *table, const char *if_empty); /* if_empty goes to stderr */
