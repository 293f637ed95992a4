/*
 * The tables that a backup holds.  They are read from the database's own catalog, so a new table or
 * column is backed up without a change here, provided that both stores have it.
 */
#pragma once

#include "supervisord/store/db.h"

struct column {
	const char *name;
	enum cell_type type; /* CELL_END if no cell can hold it */
	bool in_primary_key;
	const char *sequence; /* PostgreSQL's, which numbers new rows; or NULL */
};

struct table {
	const char *name;
	GArray *columns;
	bool is_merged; /* a restore keeps the rows whose key the backup lacks, and not just its own
			 */
};

/* An array of struct table, which belongs to the transaction. */
GArray *catalog_read(struct db *db);

/* These return NULL if there is none of that name. */
const struct table *catalog_find(const GArray *tables, const char *name);
const struct column *table_find_column(const struct table *table, const char *name);

/* A name as SQL takes it.  It belongs to the transaction. */
const char *sql_identifier(struct db *db, const char *name);
