#pragma once

#include "supervisord/store/backend.h"
#include "supervisord/store/postgres/pq.h"

struct pg {
	struct db db;
	const struct place *place;
	enum line line;
	PGconn *conn;
	bool pooled; /* so the session is not ours: no named statements, no LISTEN */
	char *settings_sql, *begin_sql, *node_literal;
	int64_t deadline; /* for each call */
	int writer_dials; /* how often the writer had connected when this did */
	int64_t batch, batches_forgotten;
};

/* Any number of statements without parameters.  The last result, to be cleared, or NULL. */
PGresult *pg_script(struct pg *pg, const char *sql);
int64_t pg_exec(struct db *db, struct statement *s, const struct cell *args, struct sink *sink);
void pg_many(struct db *db, struct statement *s, const struct cell *cells, size_t columns,
    size_t rows, int64_t *results);
void pg_many_rows(struct db *db, struct statement *s, const struct cell *cells, size_t columns,
    size_t rows, struct sink *sink);
void pg_disconnect(struct pg *pg);
void pg_lost(struct pg *pg, const char *message); /* FAULT_DOWN, and disconnects */

void pg_admit(struct db *db, struct entry **entries, size_t n);
