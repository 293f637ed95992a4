/*
 * Round trips to the PostgreSQL server.  Statements are queued in libpq's pipeline, so that one
 * round trip can carry several, and every round trip has a timeout.
 */
#pragma once

#include "supervisord/store/backend.h"
#include "supervisord/store/db.h"
#include "supervisord/store/postgres/pq.h"

/* A connection to PostgreSQL. */
struct pg {
	struct db db;
	const struct store_location *location;
	PGconn *conn;	   /* NULL while it is not connected */
	bool is_sql_ascii; /* the database's encoding is */
	bool pooled;	   /* a pooler is in between, which rules out named statements and LISTEN */
	char *settings_sql;
	int64_t deadline;      /* how long a round trip may take */
	int64_t round_trip;    /* an estimate, in microseconds */
	int writer_generation; /* how often the writer had connected when this one connected */

	/* Each commit adds a numbered row to the table batch, so that a doubt can be resolved. */
	char *batch_key;	   /* the column "node" of this connection's rows */
	int64_t batch_number;	   /* of the last commit that was tried */
	int64_t batches_forgotten; /* the rows below this number have been deleted */

	/* Statements in the pipeline.  The first few are deferred: their callers did not wait. */
	size_t queued, deferred, queued_bytes;

	/* One of the deferred, counted from 1, whose result is wanted; or 0. */
	size_t awaited;
	void (*on_awaited)(struct pg *pg, const PGresult *result);
	struct sink awaited_sink;
};

/* To queue a statement: call pg_can_queue(), a send function of libpq, and then pg_queued(). */
bool pg_can_queue(struct pg *pg);
void pg_queued(struct pg *pg, bool ok, size_t size);
void pg_queue_text(struct pg *pg, const char *sql); /* does all three */

/* Leaves what is queued for the next round trip if that is allowed, and otherwise sends it now. */
void pg_defer(struct pg *pg);

/* These return the last statement's result, which the caller clears, or NULL after a fault. */
PGresult *pg_sync(struct pg *pg);		     /* sends what is queued, and waits */
PGresult *pg_script(struct pg *pg, const char *sql); /* runs any number of statements */

/* Runs a query, and then gives a result for each row as it arrives, until NULL. */
bool pg_begin_rows(struct pg *pg, const char *sql);
PGresult *pg_next_row(struct pg *pg);

void pg_disconnect(struct pg *pg);
void pg_connection_lost(struct pg *pg, const char *message); /* sets FAULT_DOWN, and disconnects */
