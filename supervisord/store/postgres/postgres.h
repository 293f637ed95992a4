#pragma once

#include "supervisord/store/backend.h"
#include "supervisord/store/postgres/pq.h"

struct pg {
	struct db db;
	const struct place *place;
	PGconn *conn;
	bool pooled; /* so the session is not ours: no named statements, no LISTEN */
	char *settings_sql;
	char *series;	  /* under which it numbers its commits */
	int64_t deadline; /* for each call */
	int writer_dials; /* how often the writer had connected when this did */
	int64_t batch, batches_forgotten;

	/* Statements that wait for the next trip; the callers of the first few have gone on. */
	size_t queued, deferred, queued_bytes;
};

/* trip.c.  A result is the last statement's, to be cleared, or NULL after a fault. */
bool pg_can_queue(struct pg *pg);
void pg_queued(struct pg *pg, bool ok, size_t size); /* after that and one of libpq's send calls */
void pg_queue_text(struct pg *pg, const char *sql);
void pg_defer(struct pg *pg); /* lets what is queued wait for company, if it may */
PGresult *pg_sync(struct pg *pg);
PGresult *pg_script(struct pg *pg, const char *sql); /* any number of statements */
void pg_disconnect(struct pg *pg);
void pg_lost(struct pg *pg, const char *message); /* FAULT_DOWN, and disconnects */

/* query.c */
int64_t pg_exec(struct db *db, struct statement *s, const struct cell *args, struct sink *sink);
void pg_send(struct db *db, struct statement *s, const struct cell *args);
void pg_many(struct db *db, struct statement *s, const struct cell *cells, size_t columns,
    size_t rows, int64_t *results);
void pg_many_rows(struct db *db, struct statement *s, const struct cell *cells, size_t columns,
    size_t rows, struct sink *sink);

/* admit.c */
void pg_admit(struct db *db, struct new_job **entries, size_t n);
