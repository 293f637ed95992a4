/* What a store must provide.  Each embeds struct db at the start of its own connection. */
#pragma once

#include "supervisord/store/new_job.h"
#include "supervisord/store/store.h"

#define SCHEMA_VERSION 1
#define RIVALS_COUNTED 1000 /* past a limit, for the audit log */

struct sql_source {
	const char *store; /* NULL for both */
	const char *name, *text;
};

extern const struct sql_source sql_sources[];

struct statement {
	const char *name;
	char *sql;
	void *prepared; /* the back end's */
};

/* Where rows go.  names is filled before the first call. */
struct sink {
	row_fn *fn;
	void *arg;
	int columns;
	const char **names;
};

#define COLUMNS_MAX 48

struct place {
	const char *dir, *url, *node;
	int quit_fd; /* readable when waiting should end */
};

/* These report failure with db_fault(). */
struct backend {
	const char *name; /* of its folder */
	struct db *(*create)(const struct place *place, enum store_thread line);
	void (*destroy)(struct db *db);

	/*
	 * Connects if it is not connected.  FAULT_REFUSED is what waiting will not mend.  The
	 * writer migrates, and gives NEWS_CONNECTED.
	 */
	void (*connect)(struct db *db);
	void (*begin)(struct db *db); /* sets now */
	void (*commit)(struct db *db);
	void (*rollback)(struct db *db);

	int64_t (*exec)(
	    struct db *db, struct statement *s, const struct cell *args, struct sink *sink);
	void (*many)(struct db *db, struct statement *s, const struct cell *cells, size_t columns,
	    size_t rows, int64_t *results);
	void (*admit)(struct db *db, struct new_job **entries, size_t n);

	/* For shared stores only. */
	void (*send)(struct db *db, struct statement *s, const struct cell *args);
	bool (*committed)(struct db *db); /* after FAULT_IN_DOUBT and a new begin: did it happen? */
	int (*news_fd)(struct db *db);	  /* or -1 */
	unsigned (*hear)(struct db *db);
};

extern const struct backend sqlite_backend, postgres_backend;

struct db *db_new(const struct backend *backend, const struct place *place, enum store_thread line);
void db_free(struct db *db);
void db_reset(struct db *db); /* forgets the transaction and its fault */

/* The first fault is the one that counts. */
void db_fault(struct db *db, enum fault fault, const char *fmt, ...) G_GNUC_PRINTF(3, 4);
struct statement *db_statement(struct db *db, const char *name);
size_t cells_count(const struct cell *args);
bool db_version_ok(struct db *db, int64_t version);
