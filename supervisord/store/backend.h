/* What each database's backend provides.  Its own connection struct starts with a struct db. */
#pragma once

#include "supervisord/base/thread.h"
#include "supervisord/store/cell.h"
#include "supervisord/store/statement.h"

/* The format that this Drover writes: the number of its last migration, on both stores. */
#define SCHEMA_VERSION 2

#define COLUMNS_MAX 48

struct db;
struct new_job;

/* Receives the rows of a statement. */
struct sink {
	row_fn *fn;
	void *arg;
	int columns;
	const char *
	    *names; /* if it is not NULL, the column names are put here before fn is called */
};

struct store_location {
	char *dir;   /* holds the SQLite file */
	char *url;   /* of PostgreSQL, or NULL */
	char *node;  /* this supervisor's identity in the store */
	int stop_fd; /* readable once the store is closing, which should end any wait */
};

/* These report failure with db_fault(). */
struct backend {
	const char *name; /* of its folder */
	struct db *(*create)(const struct store_location *location, enum store_thread thread);
	void (*destroy)(struct db *db);

	/*
	 * Connects, unless it is connected.  A problem that waiting will not fix is FAULT_REFUSED.
	 * The writer also migrates the schema, and sets NEWS_CONNECTED.
	 */
	void (*connect)(struct db *db);
	void (*begin)(struct db *db); /* sets db->now */
	void (*commit)(struct db *db);
	void (*rollback)(struct db *db); /* does nothing outside a transaction */

	/* See db_exec(), db_many(), db_each_of() and db_admit().  sink may be NULL. */
	int64_t (*exec)(
	    struct db *db, struct statement *s, const struct cell *args, struct sink *sink);
	void (*many)(struct db *db, struct statement *s, const struct cell *cells, size_t columns,
	    size_t rows, int64_t *results);
	void (*each_of)(struct db *db, struct statement *s, const struct cell *cells,
	    size_t columns, size_t rows, struct sink *sink);
	void (*admit)(struct db *db, struct new_job **jobs, size_t n);

	/* The rest is for shared stores only. */
	void (*send)(struct db *db, struct statement *s, const struct cell *args);
	void (*scan)(struct db *db, struct statement *s, struct sink *sink);
	void (*prolong)(struct db *db, const char *name);
	bool (*last_commit_happened)(struct db *db); /* after FAULT_IN_DOUBT and a new begin */
	int (*news_fd)(struct db *db); /* readable when other hosts have sent news; or -1 */
	unsigned (*read_news)(struct db *db);
};
