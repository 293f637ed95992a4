/*
 * Statements, their parameters and their rows on PostgreSQL.  Values travel in the binary format,
 * which does not depend on any setting of the server.
 */
#pragma once

#include "supervisord/store/backend.h"

/* These implement exec, send and many of struct backend. */
int64_t pg_exec(struct db *db, struct statement *s, const struct cell *args, struct sink *sink);
void pg_scan(struct db *db, struct statement *s, struct sink *sink);
void pg_send(struct db *db, struct statement *s, const struct cell *args);
void pg_many(struct db *db, struct statement *s, const struct cell *cells, size_t columns,
    size_t rows, int64_t *results);

/* Like pg_send(), for one query with no parameters.  Its rows come during a later call. */
void pg_send_query(struct db *db, struct statement *s, struct sink sink);

/* Like pg_many(), but passes the statement's rows to sink as they are. */
void pg_many_rows(struct db *db, struct statement *s, const struct cell *cells, size_t columns,
    size_t rows, struct sink *sink);
