/* The store that hosts share: connections, migrations and transactions. */
#include <inttypes.h>
#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "supervisord/store/postgres/postgres.h"

#define MIGRATION_DEADLINE (10 * MINUTE)
#define BATCHES_KEPT 1000

static const int64_t deadlines[STORE_THREADS] = {
	[THREAD_WRITER] = 5 * SECOND,
	[THREAD_READER] = 15 * SECOND,
	[THREAD_HEARTBEAT] = 3 * SECOND,
	[THREAD_RESULTS] = 5 * SECOND,
};

static int writer_dials;

static void
script(struct pg *pg, const char *sql)
{
	if (!pg->db.fault)
		pq.clear(pg_script(pg, sql));
}

static void
pg_rollback(struct db *db)
{
	struct pg *pg = (struct pg *)db;

	if (pg->conn && pq.transactionStatus(pg->conn) != PQTRANS_IDLE)
		pq.clear(pg_script(pg, "ROLLBACK"));
}

static int64_t
schema_version(struct db *db)
{
	return db_int(db, "schema_exists", NULL, 0) ? db_int(db, "schema_version", NULL, 0) : 0;
}

static void
migrate(struct pg *pg)
{
	struct db *db = &pg->db;
	int64_t version = schema_version(db);

	if (!db_version_ok(db, version) || version == SCHEMA_VERSION)
		return;
	pg->deadline = MIGRATION_DEADLINE;
	script(pg,
	    "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL search_path = drover; "
	    "SET LOCAL synchronous_commit = on; SET LOCAL statement_timeout = 0; "
	    "SET LOCAL lock_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = '10s'");
	script(pg, db_statement(db, "schema_prepare")->sql);
	/* Again, now that it is ours alone. */
	for (version = schema_version(db);
	     db_version_ok(db, version) && version < SCHEMA_VERSION;) {
		script(pg, db_statement(db, db_printf(db, "migration_%" PRId64, ++version))->sql);
		db_exec(db, "schema_version_set", ARGS(INT(version)));
	}
	script(pg, "COMMIT");
	pg->deadline = deadlines[pg->db.thread];
}

/* libpq's own complaint is not passed on: it quotes the URL, password and all. */
bool
store_check_url(const char *url, GError **err)
{
	if (!pq_load(err)) {
		g_prefix_error(err, "database: PostgreSQL needs libpq: ");
		return false;
	}

	PQconninfoOption *options = pq.conninfoParse(url, NULL);

	pq.conninfoFree(options);
	return options ||
	    fail(err, ERR_INVALID,
		"database: libpq cannot read this URL; write it as "
		"postgresql://USER@HOST:PORT/NAME, or leave it out to use SQLite");
}

/* libpq has no codes for these. */
static void
on_refusal(struct pg *pg)
{
	static const char *const lasting[] = { "does not exist", "authentication failed",
		"no password supplied", "no pg_hba.conf entry", "invalid " };
	const char *message = pq.errorMessage(pg->conn);

	for (size_t i = 0; i < G_N_ELEMENTS(lasting); i++)
		if (strstr(message, lasting[i]))
			db_fault(&pg->db, FAULT_REFUSED, "%.*s; check the setting \"database\"",
			    (int)strcspn(message, "\n"), message);
	pg_lost(pg, message);
}

static void
ignore_notice(void *arg, const char *message)
{
}

/* Blocking, since only that form gives up on a silent host and tries the next. */
static void
dial(struct pg *pg)
{
	/* The URL overrides what stands before it. */
	const char *const keys[] = { "connect_timeout", "keepalives_idle", "keepalives_interval",
		"keepalives_count", "tcp_user_timeout", "target_session_attrs", "dbname",
		"application_name", "client_encoding", NULL };
	const char *const values[] = { "2", "5", "2", "3", "15000", "read-write", pg->place->url,
		"drover", "UTF8", NULL };

	pg->conn = pq.connectdbParams(keys, values, true);
	if (pq.status(pg->conn) != CONNECTION_OK) {
		on_refusal(pg);
		return;
	}
	pq.setnonblocking(pg->conn, true);
	pq.setNoticeProcessor(pg->conn, ignore_notice, NULL);

	const char *encoding = pq.parameterStatus(pg->conn, "server_encoding");

	if (pq.serverVersion(pg->conn) < 130000)
		db_fault(&pg->db, FAULT_REFUSED, "this PostgreSQL is too old; use 13 or later");
	if (encoding && strcmp(encoding, "UTF8") != 0 && strcmp(encoding, "SQL_ASCII") != 0)
		db_fault(&pg->db, FAULT_REFUSED,
		    "the database's encoding is %s; use one made with ENCODING 'UTF8'", encoding);
}

/*
 * Plans are made once, often while the tables are empty, so the choices that go wrong when they
 * grow are taken away.  A stricter synchronous_commit than "on" is kept.
 */
static char *
settings_sql(const struct pg *pg)
{
	const char *local = pg->pooled ? "true" : "false";
	const char *plan_freely = pg->db.thread == THREAD_READER ? "on" : "off";
	g_autofree char *deadline = g_strdup_printf("'%" PRId64 "'", 2 * pg->deadline);
	g_autofree char *idle = g_strdup_printf("'%" PRId64 "'", pg->deadline);
	const char *const settings[][2] = {
		{ "search_path", "'drover'" },
		{ "synchronous_commit",
		    "CASE current_setting('synchronous_commit') "
		    "WHEN 'off' THEN 'on' ELSE current_setting('synchronous_commit') END" },
		{ "statement_timeout", deadline },
		{ "idle_in_transaction_session_timeout", idle },
		/* No other timeout ends a backend that is sending to a host that has vanished. */
		{ "tcp_user_timeout", "'15s'" },
		{ "lock_timeout", pg->db.writer ? "'50ms'" : "'1s'" },
		{ "jit", "'off'" },
		{ "plan_cache_mode",
		    pg->db.thread == THREAD_READER ? "'force_custom_plan'" :
						     "'force_generic_plan'" },
	};
	const char *const plans[] = { "seqscan", "bitmapscan", "hashjoin", "mergejoin", "sort" };
	GString *sql = g_string_new("SELECT 1");

	for (size_t i = 0; i < G_N_ELEMENTS(settings); i++)
		g_string_append_printf(
		    sql, ", set_config('%s', %s, %s)", settings[i][0], settings[i][1], local);
	for (size_t i = 0; i < G_N_ELEMENTS(plans); i++)
		g_string_append_printf(
		    sql, ", set_config('enable_%s', '%s', %s)", plans[i], plan_freely, local);
	return g_string_free(sql, false);
}

/* A pooler makes up the backend's pid that it tells its clients. */
static void
settle_in(struct pg *pg)
{
	PGresult *pid = pg->db.fault ? NULL : pg_script(pg, "SELECT pg_backend_pid()");

	pg->pooled =
	    !pid || g_ascii_strtoll(pq.getvalue(pid, 0, 0), NULL, 10) != pq.backendPID(pg->conn);
	pq.clear(pid);
	g_free(pg->settings_sql);
	pg->settings_sql = settings_sql(pg);
}

/*
 * A demoted primary never refuses a read, and an idle connection can sleep through a failover.  So
 * the reader and the spare move whenever the writer has.
 */
static bool
is_left_behind(struct pg *pg)
{
	return (pg->db.thread == THREAD_READER || pg->db.thread == THREAD_RESULTS) &&
	    pg->writer_dials != g_atomic_int_get(&writer_dials);
}

static void
pg_connect(struct db *db)
{
	struct pg *pg = (struct pg *)db;

	/* Reads the last words of a server that has shut down meanwhile. */
	if (pg->conn && (!pq.consumeInput(pg->conn) || is_left_behind(pg)))
		pg_disconnect(pg);
	if (pg->conn)
		return;
	if (db->thread == THREAD_WRITER)
		g_atomic_int_inc(&writer_dials);
	pg->writer_dials = g_atomic_int_get(&writer_dials);
	dial(pg);
	settle_in(pg);
	if (!db->fault)
		migrate(pg);
	if (!pg->pooled)
		script(pg, pg->settings_sql);
	if (!pg->pooled && pg->db.thread == THREAD_HEARTBEAT)
		script(pg, "LISTEN drover");
	if (db->fault)
		pg_disconnect(pg);
	else if (db->thread == THREAD_WRITER)
		db->news |= NEWS_CONNECTED;
}

static void
note_beginning(const struct cell *column, void *arg)
{
	struct db *db = arg;

	db->now = column[0].n;
	db->no_queue_limits = column[1].n;
}

static void
pg_begin(struct db *db)
{
	struct pg *pg = (struct pg *)db;

	db_send(db, db->thread == THREAD_READER ? "begin_snapshot" : "begin", NULL);
	/* A pooler's session is not ours, so there the settings last for the transaction. */
	if (pg->pooled)
		pg_queue_text(pg, pg->settings_sql);
	if (db->thread == THREAD_WRITER) {
		db_send(db, "begin_claiming", ARGS(TEXT(pg->series)));
		db_each(db, "begun_claiming", NULL, note_beginning, db);
	} else if (db->thread == THREAD_RESULTS) {
		db->now = db_int(db, "begin_writing", ARGS(TEXT(pg->series)), db->now);
	} else {
		db->now = db_int(db, "clock_read", NULL, db->now);
	}
	/* Numbers must grow from run to run, whatever the clock does. */
	if (db->writer && pg->batch == 0)
		pg->batch = db_int(db, "batch_last", ARGS(TEXT(pg->series)), 0);
}

/* A transaction that wrote nothing is not numbered, and so costs no flush. */
static void
pg_commit(struct db *db)
{
	struct pg *pg = (struct pg *)db;

	db->proven = true;
	if (!db->writer) {
		db_exec(db, "commit", NULL);
		return;
	}
	if (pg->batch - pg->batches_forgotten > BATCHES_KEPT) {
		db_exec(db, "batches_forget",
		    ARGS(TEXT(pg->series), INT(pg->batches_forgotten), INT(pg->batch)));
		pg->batches_forgotten = pg->batch;
	}
	db_send(db, "batch_add", ARGS(TEXT(pg->series), INT(++pg->batch)));
	if (db->fault)
		return;
	db_exec(db, "commit", NULL);
	if (db->fault == FAULT_DOWN)
		db->fault = FAULT_IN_DOUBT;
}

static bool
pg_committed(struct db *db)
{
	struct pg *pg = (struct pg *)db;

	return db_int(db, "batch_last", ARGS(TEXT(pg->series)), 0) == pg->batch;
}

static int
pg_news_fd(struct db *db)
{
	struct pg *pg = (struct pg *)db;

	return pg->conn && pg->db.thread == THREAD_HEARTBEAT ? pq.socket(pg->conn) : -1;
}

static unsigned
pg_hear(struct db *db)
{
	struct pg *pg = (struct pg *)db;
	unsigned news = 0;

	if (pg_news_fd(db) < 0)
		return 0;
	if (!pq.consumeInput(pg->conn)) {
		pg_disconnect(pg);
		return 0;
	}
	for (PGnotify *n; (n = pq.notifies(pg->conn)); pq.freemem(n))
		if (n->be_pid != pq.backendPID(pg->conn))
			news |= g_ascii_strtoull(n->extra, NULL, 10);
	return news & NEWS_SHARED;
}

static struct db *
pg_create(const struct place *place, enum store_thread line)
{
	struct pg *pg = g_new(struct pg, 1);

	*pg = (struct pg){ .db.shared = true,
		.place = place,
		.series = g_strconcat(place->node, line == THREAD_RESULTS ? "+" : "", NULL),
		.deadline = deadlines[line] };
	return &pg->db;
}

static void
pg_destroy(struct db *db)
{
	struct pg *pg = (struct pg *)db;

	pg_disconnect(pg);
	g_free(pg->settings_sql);
	g_free(pg->series);
}

const struct backend postgres_backend = {
	.name = "postgres",
	.create = pg_create,
	.destroy = pg_destroy,
	.connect = pg_connect,
	.begin = pg_begin,
	.commit = pg_commit,
	.rollback = pg_rollback,
	.exec = pg_exec,
	.send = pg_send,
	.many = pg_many,
	.admit = pg_admit,
	.committed = pg_committed,
	.news_fd = pg_news_fd,
	.hear = pg_hear,
};
