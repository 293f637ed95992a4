/*
 * One connection to the store, inside a transaction, on a store thread.
 *
 * Statements are called by name, and live in .sql files: beside this one if both stores read them
 * alike, else in each store's folder.  {{name}} in one stands for the text of another.
 *
 * Faults stick, as they do on a FILE: after one, every call does nothing and finds no rows, and
 * the transaction is rolled back.  So callers need not check each step.
 */
#pragma once

#include "lib/base/value.h"
#include "supervisord/audit/audit.h"
#include "supervisord/base/thread.h"

/* A parameter or a column.  A column's text is terminated, and lasts while its row is current. */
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
#define TEXT(s) { CELL_TEXT, false, 0, (s) } /* NULL is null */
#define BLOB(p, len) { CELL_BLOB, false, (int64_t)(len), (p) }
#define IDS(ids, len) { CELL_IDS, false, (int64_t)(len), (ids) }
#define ARGS(...) ((const struct cell[]){ __VA_ARGS__, { CELL_END } })
/* clang-format on */

enum fault {
	FAULT_NONE,
	FAULT_BUSY,	/* someone else holds a lock; try again */
	FAULT_ABORTED,	/* the op changed its mind */
	FAULT_REFUSED,	/* the store will not do this, though it is well */
	FAULT_DOWN,	/* it cannot do anything just now */
	FAULT_IN_DOUBT, /* the same, and the commit may have happened */
};

/* What a transaction did that the loop, here and on other hosts, should act on. */
enum news {
	NEWS_WORK = 1 << 0,	    /* a job may be claimable */
	NEWS_HOUSEKEEPING = 1 << 1, /* a job is delayed, is to be stopped or wants a second look */
	NEWS_ENDED = 1 << 2,	    /* a job has left the running state, or become final */
	NEWS_SCHEDULES = 1 << 3,    /* a schedule changed */
	NEWS_SHARED = (1 << 4) - 1,
	NEWS_CONNECTED = 1 << 4, /* the writer has a new connection */
};

struct db {
	const struct backend *backend;
	enum store_thread thread;
	bool shared;	 /* other hosts may write too */
	bool writer;	 /* or its spare */
	bool prompt;	 /* db_send() is to wait for each statement */
	unsigned faults; /* so far; what was learnt before one may have been rolled back */

	/* Of the transaction. */
	int64_t now;	  /* by the store's clock */
	int64_t began_at; /* steady, and no later than now was read */
	enum fault fault;
	char *why;
	bool late;	      /* the fault is that of a statement whose caller had gone on */
	bool no_queue_limits; /* it is known that no queue is paused or limited */
	bool proven;	      /* its commit shows that the store is well */
	unsigned news;
	struct audit_lines *audit;
	GArray *kept, *tally;

	GHashTable *statements;
};

typedef void row_fn(const struct cell *column, void *arg);

/* args may be NULL.  db_exec() gives the number of rows changed.  A row_fn may not query. */
int64_t db_exec(struct db *db, const char *name, const struct cell *args);
void db_each(struct db *db, const char *name, const struct cell *args, row_fn *fn, void *arg);

/* A change whose outcome nobody reads.  It may travel with a later call, and fail only then. */
void db_send(struct db *db, const char *name, const struct cell *args);

/* The first column: of the first row, unless there is none or it is null; or of all rows. */
int64_t db_int(struct db *db, const char *name, const struct cell *args, int64_t fallback);
GArray *db_ids(struct db *db, const char *name, const struct cell *args);

/*
 * Rows as maps by column name; the first, or NULL.  Cast sums to bigint.  Booleans are integers.
 */
json_t *db_rows(struct db *db, const char *name, const struct cell *args);
json_t *db_row(struct db *db, const char *name, const struct cell *args);

/*
 * Runs a statement for each row of a table of cells, in one round trip: PostgreSQL's form gets
 * each column as an array.  If results is given, it gets a number for each row, 0 if it changed
 * nothing; PostgreSQL's form returns (row number from 1, result), which add up.  If not, it is as
 * db_send().
 */
void db_many(struct db *db, const char *name, const GArray *cells, size_t rows, int64_t *results);
GArray *cells_new(void);
void cells_add(GArray *cells, const struct cell *args);

/* Rolls the transaction back: to try the op again shortly, or to let its error stand. */
void db_retry_later(struct db *db);
void db_abort(struct db *db);

/* Frees p when the transaction ends. */
void *db_keep(struct db *db, void *p, GDestroyNotify destroy);
const char *db_printf(struct db *db, const char *fmt, ...) G_GNUC_PRINTF(2, 3); /* valid UTF-8 */
