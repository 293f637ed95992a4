/*
 * One connection to the store, inside a transaction, on a store thread.
 *
 * Statements are called by name.  They live in .sql files: in this folder if both databases accept
 * the same text, and otherwise in each backend's folder.  {{name}} stands for another's text.
 *
 * Faults are sticky, like errors on a FILE: after one, every call does nothing and finds no rows,
 * and the transaction is rolled back.  So callers need not check each step.
 */
#pragma once

#include "lib/base/value.h"
#include "supervisord/audit/audit.h"
#include "supervisord/base/thread.h"
#include "supervisord/store/cell.h"

enum fault {
	FAULT_NONE,
	FAULT_BUSY,	/* another connection holds a lock; trying again may work */
	FAULT_ABORTED,	/* the op called db_abort() */
	FAULT_REFUSED,	/* the store works, but rejects this statement or connection */
	FAULT_DOWN,	/* the store cannot do anything just now */
	FAULT_IN_DOUBT, /* it went down during the commit, which may have happened */
};

/* What a transaction did that the loop, here and on other hosts, should act on. */
enum news {
	NEWS_WORK = 1 << 0,	    /* a job may be claimable */
	NEWS_HOUSEKEEPING = 1 << 1, /* a job was delayed, or must be stopped or checked again */
	NEWS_ENDED = 1 << 2,	    /* a job has left the running state, or become final */
	NEWS_SCHEDULES = 1 << 3,    /* a schedule changed */
	NEWS_RECALL = 1 << 4,	    /* jobs that were claimed ahead must be given back */
	NEWS_SHARED = (1 << 5) - 1, /* all of the above, which other hosts are told too */
	NEWS_CONNECTED = 1 << 5,    /* the writer has a new connection */
	NEWS_OUTBOX = 1 << 8,	    /* there is an alert or a mail to send */
};

struct db {
	enum store_thread thread;
	bool shared;	 /* other hosts may write too */
	unsigned faults; /* how many so far; what was cached before one may have been rolled back */

	/* These describe the current transaction. */
	int64_t now;	  /* by the store's clock */
	int64_t began_at; /* steady; taken before now was read */
	enum fault fault;
	char *fault_message;
	bool no_queue_limits; /* it is known that no queue is paused or limited */
	unsigned news;
	int64_t most_urgent; /* the first priority among jobs that it made ready, or INT64_MAX */
	bool has_followups;  /* it has left some that are due; see followup.h */
	struct audit_lines *audit; /* written to the audit log if the transaction commits */

	/* Set by an op that stored just this waiting job.  Only a claim that runs next sees it. */
	const struct new_job *just_added;

	bool was_limited; /* db_row_limit() or db_byte_limit() may have held something back */

	int64_t travel_time; /* about how many microseconds it has spent on the network so far */

	/* The rest is private to store/. */
	int shrink;	/* the limits are halved this many times */
	bool timed_out; /* the fault is a deadline that passed */
	bool rows_unwanted;
	_Atomic int64_t busy_since;	    /* steady: when this transaction began; or 0 */
	_Atomic(const char *) statement;    /* the name of its latest */
	_Atomic(const char *) long_running; /* see struct op_type */
	const struct backend *backend;
	int owner;     /* its thread while that runs; THREAD_LOOP to connect first, and to close */
	bool writable; /* true for THREAD_WRITER and THREAD_RESULTS */
	bool never_defer; /* db_send() waits for each statement, so that a fault shows at once */

	bool fault_was_deferred;  /* it came from a statement that db_send() had not waited for */
	bool commit_shows_health; /* the last commit would have failed if the store were down */
	GArray *kept;		  /* see db_keep() */
	GHashTable *tally;	  /* this transaction's changes to it, or NULL */
	GHashTable *statements;	  /* struct statement, by name */
};

/* args may be NULL.  db_exec() returns the number of rows changed.  A row_fn must not query. */
int64_t db_exec(struct db *db, const char *name, const struct cell *args);
void db_each(struct db *db, const char *name, const struct cell *args, row_fn *fn, void *arg);

/*
 * Like db_exec(), for a change whose outcome nobody reads.  To save a round trip it may be deferred
 * and sent with a later call, and then its fault shows only in that call.
 */
void db_send(struct db *db, const char *name, const struct cell *args);

/* The first column, leaving out nulls: its first value or the fallback, or all its values. */
int64_t db_int(struct db *db, const char *name, const struct cell *args, int64_t fallback);
GArray *db_ids(struct db *db, const char *name, const struct cell *args);

/*
 * The rows as maps by column name; or the first of them, which is NULL if there is none.  Booleans
 * come as integers.  A statement must cast a sum to bigint.
 */
json_t *db_rows(struct db *db, const char *name, const struct cell *args);
json_t *db_row(struct db *db, const char *name, const struct cell *args);

/*
 * Runs a statement for each row of a table of cells, in one round trip: PostgreSQL's form gets
 * each column as an array.  If results is given, it gets a number for each row, which is 0 if the
 * row changed nothing.  For that, PostgreSQL's form returns pairs of a row number (from 1) and an
 * amount to add to its result.  If results is NULL, the statement may be deferred as by db_send().
 *
 * SQLite's form runs once for each row, with its cells as parameters.  One that has no parameters
 * runs once in all, reads the rows from the table in sqlite/given.h, and cannot give results.
 */
void db_many(struct db *db, const char *name, const GArray *cells, size_t rows, int64_t *results);

/*
 * Like db_many(), for a query.  Its rows come in the order of the table's, and a statement that
 * must tell them apart is given a number in a cell and returns it.
 */
void db_each_of(
    struct db *db, const char *name, const GArray *cells, size_t rows, row_fn *fn, void *arg);

/*
 * How much one transaction should take on: of a usual number of rows, and in bytes of specs and
 * results.  Both shrink when a transaction has run out of time, and grow back as others are quick.
 * Always do at least one row, and set db->was_limited if db_byte_limit() left some.
 */
int64_t db_row_limit(struct db *db, int64_t usual);
int64_t db_byte_limit(const struct db *db);

/* Like db_each(), for any number of rows: it holds one at a time.  For a long-running op. */
void db_scan(struct db *db, const char *name, row_fn *fn, void *arg);

/* Lifts the deadlines of a long-running op's transaction.  The server shows it under this name. */
void db_prolong(struct db *db, const char *name);

/* Makes a statement of SQL that was put together at run time, and returns its name. */
const char *db_define(struct db *db, const char *sql);

/* For a row_fn: it is called no more, and SQLite does not read the remaining rows. */
void db_skip_remaining_rows(struct db *db);

/* Both roll back what the op wrote. */
void db_retry_later(struct db *db); /* the op is run again shortly */
void db_abort(struct db *db);	    /* the op is done, with the result or the error that it has */

/* Like db_abort(), and it replaces any other fault, so that the op is not tried again. */
void db_abort_after_fault(struct db *db);

/* What these return is freed when the transaction ends. */
void *db_keep(struct db *db, void *p, GDestroyNotify destroy);
const char *db_printf(struct db *db, const char *fmt, ...) G_GNUC_PRINTF(2, 3); /* valid UTF-8 */

/* For a row_fn that keeps what it is given: a column's text, or NULL; and an empty array. */
const char *db_copy_text(struct db *db, const struct cell *column);
GArray *db_array(struct db *db, size_t element_size);

/* The rest is private to store/. */
struct store_location;

struct db *db_new(
    const struct backend *backend, const struct store_location *location, enum store_thread thread);
void db_free(struct db *db);
void db_reset(struct db *db); /* forgets the transaction and its fault */

/* Sets the fault, unless there is one already. */
void db_fault(struct db *db, enum fault fault, const char *fmt, ...) G_GNUC_PRINTF(3, 4);
struct statement *db_statement(struct db *db, const char *name);

/* Refuses a schema that is newer than this program.  Returns false if there is any fault. */
bool db_version_ok(struct db *db, int64_t version);
