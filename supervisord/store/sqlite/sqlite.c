/* The SQLite backend.  Only the writer's connection writes or checkpoints. */
#include <inttypes.h>
#include <sqlite3.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "supervisord/store/db.h"
#include "supervisord/store/sqlite/admit.h"
#include "supervisord/store/sqlite/files.h"
#include "supervisord/store/sqlite/given.h"
#include "supervisord/store/sqlite/sqlite.h"

#define BUSY_TIMEOUT_MS 100

/* synchronous is FULL, because with less a power cut can lose a commit. */
#define WRITER_SETTINGS \
	"PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = FAST; " \
	"PRAGMA cache_size = -8000; PRAGMA temp_store = MEMORY; " \
	"PRAGMA journal_size_limit = 16777216"
#define READER_SETTINGS "PRAGMA cache_size = -1000; PRAGMA temp_store = MEMORY"

struct lite {
	struct db db;
	sqlite3 *conn;
	char *path;
	struct given given;
	int64_t changes; /* the connection's count of changed rows when the transaction began */
};

static enum fault
fault_of(int code)
{
	switch (code & 0xff) {
	case SQLITE_BUSY:
	case SQLITE_LOCKED:
		return FAULT_BUSY;
	case SQLITE_ERROR:
	case SQLITE_CONSTRAINT:
	case SQLITE_MISMATCH:
	case SQLITE_RANGE:
	case SQLITE_TOOBIG:
		return FAULT_REFUSED;
	default:
		return code == SQLITE_IOERR_FSYNC ? FAULT_IN_DOUBT : FAULT_DOWN;
	}
}

/* What to do about an error, to be put after it. */
static const char *
advice_for(struct lite *l, int code)
{
	g_autofree char *folder = g_path_get_dirname(l->path), *dir = text_shell_word(folder);

	if ((code & 0xff) == SQLITE_CORRUPT || (code & 0xff) == SQLITE_NOTADB)
		return "; the file is damaged, and Drover's runbook says how to recover it";
	if (fault_of(code) < FAULT_DOWN)
		return "";
	return db_printf(&l->db, "; check space and rights: df -h %s; ls -l %s", dir, dir);
}

/* Turns an error code into the db's fault.  Returns true if the code is not an error. */
static bool
check_result(struct lite *l, int code)
{
	if (code == SQLITE_OK || code == SQLITE_DONE)
		return true;

	int error = fault_of(code) >= FAULT_DOWN ? sqlite3_system_errno(l->conn) : 0;

	db_fault(&l->db, fault_of(code), "%s: %s%s%s%s", l->path, sqlite3_errmsg(l->conn),
	    error ? ": " : "", error ? g_strerror(error) : "", advice_for(l, code));
	return false;
}

static void
script(struct lite *l, const char *sql)
{
	if (!l->db.fault)
		check_result(l, sqlite3_exec(l->conn, sql, NULL, NULL, NULL));
}

static sqlite3_stmt *
prepare(struct lite *l, struct statement *s)
{
	if (s->prepared)
		return s->prepared;

	/* SQLite reads $2 as a named parameter, so rewrite it as ?2. */
	for (char *c = s->sql; *c; c++)
		if (*c == '$' && g_ascii_isdigit(c[1]))
			*c = '?';

	sqlite3_stmt *stmt = NULL;

	check_result(
	    l, sqlite3_prepare_v3(l->conn, s->sql, -1, SQLITE_PREPARE_PERSISTENT, &stmt, NULL));
	return s->prepared = stmt;
}

/* SQLite has no arrays, so a list of ids is bound as JSON text, which {{in_ids}} takes apart. */
static int
bind_ids(sqlite3_stmt *stmt, int i, const int64_t *ids, int64_t n)
{
	GString *list = g_string_new("[");

	for (int64_t k = 0; k < n; k++) {
		if (k > 0)
			g_string_append_c(list, ',');
		text_append_int(list, ids[k]);
	}
	g_string_append_c(list, ']');
	return sqlite3_bind_text(stmt, i, g_string_free(list, false), -1, g_free);
}

static int
bind_cell(sqlite3_stmt *stmt, int i, const struct cell *c)
{
	if (c->type == CELL_IDS)
		return bind_ids(stmt, i, c->p, c->n);
	if (c->null || (c->type != CELL_INT && !c->p))
		return sqlite3_bind_null(stmt, i);
	if (c->type == CELL_INT)
		return sqlite3_bind_int64(stmt, i, c->n);
	if (c->type == CELL_TEXT)
		return sqlite3_bind_text(stmt, i, c->p, -1, SQLITE_STATIC);
	return sqlite3_bind_blob64(stmt, i, c->p, c->n, SQLITE_STATIC);
}

static struct cell
read_column(sqlite3_stmt *stmt, int i)
{
	sqlite3_value *value = sqlite3_column_value(stmt, i);
	int type = sqlite3_value_type(value);

	if (type == SQLITE_NULL)
		return (struct cell){ CELL_INT, true };
	if (type == SQLITE_INTEGER || type == SQLITE_FLOAT)
		return (struct cell)INT(sqlite3_value_int64(value));

	const void *p = type == SQLITE_TEXT ? sqlite3_value_text(value) : sqlite3_value_blob(value);

	return (struct cell){ type == SQLITE_TEXT ? CELL_TEXT : CELL_BLOB, false,
		sqlite3_value_bytes(value), p ? p : "" };
}

static void
emit_row(sqlite3_stmt *stmt, struct sink *sink)
{
	struct cell row[COLUMNS_MAX];

	sink->columns = MIN(sqlite3_column_count(stmt), COLUMNS_MAX);
	for (int i = 0; i < sink->columns; i++) {
		row[i] = read_column(stmt, i);
		if (sink->names)
			sink->names[i] = sqlite3_column_name(stmt, i);
	}
	sink->fn(row, sink->arg);
}

/* Returns the number of rows that the statement changed. */
static int64_t
bind_and_run(
    struct lite *l, sqlite3_stmt *stmt, const struct cell *args, size_t n, struct sink *sink)
{
	int code = SQLITE_OK;

	/* A statement that both stores share may leave its last parameters unused here. */
	n = MIN(n, (size_t)sqlite3_bind_parameter_count(stmt));
	for (size_t i = 0; i < n && code == SQLITE_OK; i++)
		code = bind_cell(stmt, (int)i + 1, &args[i]);
	while ((code == SQLITE_OK || code == SQLITE_ROW) &&
	    (code = sqlite3_step(stmt)) == SQLITE_ROW) {
		if (sink)
			emit_row(stmt, sink);
		if (sink && l->db.rows_unwanted)
			code = SQLITE_DONE;
	}

	bool ok = check_result(l, code);

	sqlite3_reset(stmt);
	return ok && !sqlite3_stmt_readonly(stmt) ? sqlite3_changes64(l->conn) : 0;
}

static int64_t
lite_exec(struct db *db, struct statement *s, const struct cell *args, struct sink *sink)
{
	struct lite *l = (struct lite *)db;
	sqlite3_stmt *stmt = prepare(l, s);

	return stmt ? bind_and_run(l, stmt, args, cells_count(args), sink) : 0;
}

static void
lite_many(struct db *db, struct statement *s, const struct cell *cells, size_t columns, size_t rows,
    int64_t *results)
{
	struct lite *l = (struct lite *)db;
	sqlite3_stmt *stmt = prepare(l, s);

	/* A statement with no parameters reads all the rows from the table "given". */
	if (stmt && sqlite3_bind_parameter_count(stmt) == 0) {
		g_assert(!results);
		l->given = (struct given){ cells, columns, rows };
		bind_and_run(l, stmt, cells, 0, NULL);
		l->given = (struct given){ 0 };
		return;
	}
	for (size_t i = 0; i < rows && !db->fault; i++) {
		int64_t changed = bind_and_run(l, stmt, cells + i * columns, columns, NULL);

		if (results)
			results[i] = changed;
	}
}

static void
lite_each_of(struct db *db, struct statement *s, const struct cell *cells, size_t columns,
    size_t rows, struct sink *sink)
{
	struct lite *l = (struct lite *)db;
	sqlite3_stmt *stmt = prepare(l, s);

	for (size_t i = 0; i < rows && !db->fault && !db->rows_unwanted; i++)
		bind_and_run(l, stmt, cells + i * columns, columns, sink);
}

static void
check_files(struct lite *l, enum fault fault)
{
	g_autofree char *lost =
	    l->db.fault ? NULL : sqlite_files_check(l->path, l->db.writable ? l->conn : NULL);

	if (lost)
		db_fault(&l->db, fault, "%s", lost);
}

static void
lite_begin(struct db *db)
{
	struct lite *l = (struct lite *)db;

	db_exec(db, db->writable ? "begin_writing" : "begin_reading", NULL);
	l->changes = sqlite3_total_changes64(l->conn);
	db->now = wall_now();
}

static void
lite_commit(struct db *db)
{
	struct lite *l = (struct lite *)db;

	db_exec(db, "commit", NULL);
	db->commit_shows_health = !db->writable || sqlite3_total_changes64(l->conn) != l->changes;
	/* Looking again afterwards is what makes sure that no acknowledged change is lost. */
	if (db->writable && db->commit_shows_health)
		check_files(l, FAULT_IN_DOUBT);
}

static void
lite_rollback(struct db *db)
{
	struct lite *l = (struct lite *)db;

	/* SQLite may have rolled back by itself, as it does on a full disk. */
	if (l->conn && !sqlite3_get_autocommit(l->conn))
		sqlite3_exec(l->conn, "ROLLBACK", NULL, NULL, NULL);
}

static void
disconnect(struct lite *l)
{
	GHashTableIter i;
	void *value;

	for (g_hash_table_iter_init(&i, l->db.statements);
	    g_hash_table_iter_next(&i, NULL, &value);)
		sqlite3_finalize(g_steal_pointer(&((struct statement *)value)->prepared));
	sqlite3_close(g_steal_pointer(&l->conn));
}

static void
migrate(struct lite *l)
{
	int64_t version = db_int(&l->db, "schema_version", NULL, 0);

	if (!db_version_ok(&l->db, version))
		return;
	if (version == 0 && db_int(&l->db, "schema_size", NULL, 0) > 0)
		db_fault(&l->db, FAULT_REFUSED, "%s is some other program's database", l->path);
	script(l, WRITER_SETTINGS);
	while (version++ < SCHEMA_VERSION) {
		g_autofree char *name = g_strdup_printf("migration_%" PRId64, version);
		g_autofree char *sql = g_strdup_printf(
		    "BEGIN IMMEDIATE; %s; PRAGMA user_version = %" PRId64 "; COMMIT",
		    db_statement(&l->db, name)->sql, version);

		script(l, sql);
	}
	/* The log's files exist once the database has been read. */
	if (db_int(&l->db, "schema_size", NULL, 0))
		sqlite_files_remember(l->path);
	l->db.news |= NEWS_CONNECTED;
}

static void
lite_connect(struct db *db)
{
	struct lite *l = (struct lite *)db;
	int mode = db->writable ? SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE : SQLITE_OPEN_READONLY;

	check_files(l, FAULT_DOWN);
	if (l->conn || db->fault)
		return;
	if (db->writable)
		sqlite_files_keep_orphaned_log(l->path);
	if (check_result(l,
		sqlite3_open_v2(
		    l->path, &l->conn, mode | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_EXRESCODE, NULL))) {
		sqlite3_busy_timeout(l->conn, BUSY_TIMEOUT_MS);
		check_result(l, given_table_create(l->conn, &l->given));
	}
	if (db->writable)
		migrate(l);
	else
		script(l, READER_SETTINGS);
	if (!db->fault)
		return;

	/* Only a full disk, an I/O error or a lock may go away by itself. */
	int code = sqlite3_errcode(l->conn) & 0xff;

	if (code != SQLITE_FULL && code != SQLITE_IOERR && code != SQLITE_BUSY)
		db->fault = FAULT_REFUSED;
	disconnect(l);
}

static struct db *
lite_create(const struct store_location *location, enum store_thread thread)
{
	struct lite *l = g_new0(struct lite, 1);

	/* SQLite's memory statistics would take a lock for every allocation. */
	if (thread == THREAD_WRITER)
		sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
	l->path = g_build_filename(location->dir, "drover.db", NULL);
	return &l->db;
}

static void
lite_destroy(struct db *db)
{
	struct lite *l = (struct lite *)db;

	if (db->writable && l->conn)
		g_free(sqlite_files_check(l->path, l->conn));
	disconnect(l);
	g_free(l->path);
}

const struct backend sqlite_backend = {
	.name = "sqlite",
	.create = lite_create,
	.destroy = lite_destroy,
	.connect = lite_connect,
	.begin = lite_begin,
	.commit = lite_commit,
	.rollback = lite_rollback,
	.exec = lite_exec,
	.many = lite_many,
	.each_of = lite_each_of,
	.admit = sqlite_admit,
};
