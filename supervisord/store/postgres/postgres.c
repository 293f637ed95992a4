/* Connections and transactions on PostgreSQL. */
#include <inttypes.h>
#include <stdatomic.h>
#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "supervisord/store/postgres/admit.h"
#include "supervisord/store/postgres/migrate.h"
#include "supervisord/store/postgres/pipeline.h"
#include "supervisord/store/postgres/postgres.h"
#include "supervisord/store/postgres/query.h"

#define BATCHES_KEPT 1000
#define CLOCK_TOLERANCE 2
#define PROLONGED_DEADLINE (10 * MINUTE)

static const int64_t deadlines[STORE_THREADS] = {
	[THREAD_WRITER] = 5 * SECOND,
	[THREAD_READER] = 15 * SECOND,
	[THREAD_HEARTBEAT] = 3 * SECOND,
	[THREAD_RESULTS] = 5 * SECOND,
	[THREAD_BACKUP] = 15 * SECOND,
};

/* How often the writer has connected.  Other threads read it, so access is atomic. */
static int writer_generation;

/* The server's clock is at least this far ahead of the steady one; INT64_MIN until it is read. */
static _Atomic int64_t clock_offset = INT64_MIN;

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

/* libpq's own message is not passed on, because it quotes the URL with its password. */
bool
postgres_check_url(const char *url, GError **err)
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

/* Tells errors that waiting will not fix from the rest.  libpq has no codes for them, only text. */
static void
on_connect_failed(struct pg *pg)
{
	static const char *const permanent_errors[] = { "does not exist", "authentication failed",
		"no password supplied", "no pg_hba.conf entry", "invalid " };
	const char *message = pq.errorMessage(pg->conn);

	for (size_t i = 0; i < G_N_ELEMENTS(permanent_errors); i++)
		if (strstr(message, permanent_errors[i]))
			db_fault(&pg->db, FAULT_REFUSED, "%.*s; check the setting \"database\"",
			    (int)strcspn(message, "\n"), message);
	pg_connection_lost(pg, message);
}

static void
ignore_notice(void *arg, const char *message)
{
}

/* libpq looks at a variable only for a key that has no value. */
static const char *
unless_set(const char *variable, const char *value)
{
	return g_getenv(variable) ? NULL : value;
}

/*
 * Uses libpq's blocking call, because only that one gives up on a silent host and tries the next.
 */
static void
open_connection(struct pg *pg)
{
	/* The URL, given as dbname, overrides the keys before it and not those after it. */
	const char *const keys[] = { "connect_timeout", "keepalives_idle", "keepalives_interval",
		"keepalives_count", "tcp_user_timeout", "target_session_attrs",
		"fallback_application_name", "dbname", "client_encoding", NULL };
	const char *const values[] = { unless_set("PGCONNECT_TIMEOUT", "2"), "5", "2", "3", "15000",
		unless_set("PGTARGETSESSIONATTRS", "read-write"), "drover", pg->location->url,
		pg->is_sql_ascii ? "SQL_ASCII" : "UTF8", NULL };

	pg->conn = pq.connectdbParams(keys, values, true);
	if (pq.status(pg->conn) != CONNECTION_OK) {
		on_connect_failed(pg);
		return;
	}
	pq.setnonblocking(pg->conn, true);
	pq.setNoticeProcessor(pg->conn, ignore_notice, NULL);

	const char *encoding = pq.parameterStatus(pg->conn, "server_encoding");

	/*
	 * Such a database checks no text as it is stored.  Asking for UTF-8 would make it fail the
	 * reading of a bad byte, and with it the whole claim; this way that job fails alone.
	 */
	if (g_strcmp0(encoding, "SQL_ASCII") == 0 && !pg->is_sql_ascii) {
		pg->is_sql_ascii = true;
		pg_disconnect(pg);
		open_connection(pg);
		return;
	}
	if (pq.serverVersion(pg->conn) < 130000)
		db_fault(&pg->db, FAULT_REFUSED, "this PostgreSQL is too old; use 13 or later");
	if (encoding && strcmp(encoding, "UTF8") != 0 && strcmp(encoding, "SQL_ASCII") != 0)
		db_fault(&pg->db, FAULT_REFUSED,
		    "the database's encoding is %s; use one made with ENCODING 'UTF8'", encoding);
}

/*
 * Returns a statement that makes the session's settings.  Except on the reader, a statement is
 * planned once, often while the tables are empty, so the kinds of plan that become slow as they
 * grow are disabled.  synchronous_commit is only changed if it is off.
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
		/* No other timeout ends a session that is sending to a host that has vanished. */
		{ "tcp_user_timeout", "'15s'" },
		{ "lock_timeout", pg->db.writable ? "'50ms'" : "'1s'" },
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

/*
 * Sets pg->pooled and the settings that depend on it.  A pooler gives itself away by telling its
 * clients a made-up pid for the server's process.
 */
static void
detect_pooler(struct pg *pg)
{
	PGresult *pid = pg->db.fault ? NULL : pg_script(pg, "SELECT pg_backend_pid()");

	pg->pooled =
	    !pid || g_ascii_strtoll(pq.getvalue(pid, 0, 0), NULL, 10) != pq.backendPID(pg->conn);
	pq.clear(pid);
	g_free(pg->settings_sql);
	pg->settings_sql = settings_sql(pg);
}

/*
 * After a failover, an idle connection may still lead to the old primary, which goes on answering
 * reads.  So the threads that may have been idle reconnect whenever the writer has.
 */
static bool
writer_has_reconnected(struct pg *pg)
{
	return pg->db.thread != THREAD_WRITER && pg->db.thread != THREAD_HEARTBEAT &&
	    pg->writer_generation != g_atomic_int_get(&writer_generation);
}

static void
pg_connect(struct db *db)
{
	struct pg *pg = (struct pg *)db;

	pg->deadline = deadlines[db->thread];
	/* Reading notices a server that has shut down since the last transaction. */
	if (pg->conn && (!pq.consumeInput(pg->conn) || writer_has_reconnected(pg)))
		pg_disconnect(pg);
	if (pg->conn)
		return;
	if (db->thread == THREAD_WRITER)
		g_atomic_int_inc(&writer_generation);
	pg->writer_generation = g_atomic_int_get(&writer_generation);
	open_connection(pg);
	detect_pooler(pg);
	if (!db->fault)
		pg_migrate(pg);
	if (!pg->pooled)
		script(pg, pg->settings_sql);
	if (!pg->pooled && pg->db.thread == THREAD_HEARTBEAT)
		script(pg, "LISTEN drover");
	if (db->fault)
		pg_disconnect(pg);
	else if (db->thread == THREAD_WRITER)
		db->news |= NEWS_CONNECTED;
}

/* The server read its clock between the start of the transaction and now. */
static void
note_clock(const struct db *db, int64_t server_now)
{
	int64_t least = server_now - steady_now(), most = server_now - db->began_at;
	int64_t known = atomic_load(&clock_offset);

	atomic_store(&clock_offset, known > most + CLOCK_TOLERANCE ? least : MAX(known, least));
}

static void
read_begin_row(const struct cell *column, void *arg)
{
	struct db *db = arg;

	db->now = column[0].n;
	db->no_queue_limits = column[1].n;
	note_clock(db, db->now);
}

/* If the clock has stepped, batch.c runs the transaction again with nothing deferred. */
static void
check_begin_row(const struct cell *column, void *arg)
{
	struct db *db = arg;
	int64_t least = column[0].n - (steady_now() - db->began_at);

	db->no_queue_limits = column[1].n;
	note_clock(db, column[0].n);
	if (db->now > column[0].n + CLOCK_TOLERANCE || db->now < least - CLOCK_TOLERANCE)
		db_fault(db, FAULT_BUSY, "the store's clock has stepped");
}

/*
 * To save a round trip, the ops start with the time that the server's clock is expected to show.
 * What it did show comes back with their first statement.
 */
static void
begin_writing(struct pg *pg)
{
	struct db *db = &pg->db;
	const char *statement = db->thread == THREAD_WRITER ? "begun_claiming" : "begun_writing";
	int64_t offset = atomic_load(&clock_offset);

	db_send(db, db->thread == THREAD_WRITER ? "begin_claiming" : "begin_writing",
	    ARGS(TEXT(pg->batch_key)));
	if (offset == INT64_MIN || db->never_defer || db->fault) {
		db_each(db, statement, NULL, read_begin_row, db);
		return;
	}
	db->now = db->began_at + offset;
	pg_send_query(db, db_statement(db, statement), (struct sink){ check_begin_row, db });
}

static void
pg_begin(struct db *db)
{
	struct pg *pg = (struct pg *)db;

	db_send(db,
	    db->thread == THREAD_READER || db->thread == THREAD_BACKUP ? "begin_snapshot" : "begin",
	    NULL);
	/* A pooler shares out the session, so there each transaction makes its own settings. */
	if (pg->pooled)
		pg_queue_text(pg, pg->settings_sql);
	if (db->writable)
		begin_writing(pg);
	else
		db->now = db_int(db, "clock_read", NULL, db->now);
	/* Batch numbers must keep growing across restarts, so go on from the stored one. */
	if (db->writable && pg->batch_number == 0)
		pg->batch_number = db_int(db, "batch_last", ARGS(TEXT(pg->batch_key)), 0);
}

static void
pg_prolong(struct db *db, const char *name)
{
	((struct pg *)db)->deadline = PROLONGED_DEADLINE;
	db_exec(db, "prolong", ARGS(TEXT(name)));
}

/*
 * Records the batch's number and commits.  batch_add stores no row if the transaction wrote nothing
 * else, so that such a transaction costs no disk flush.
 */
static void
pg_commit(struct db *db)
{
	struct pg *pg = (struct pg *)db;

	db->commit_shows_health = true;
	if (!db->writable) {
		db_exec(db, "commit", NULL);
		return;
	}
	/* The clock must have been checked first. */
	if (pg->awaited)
		pq.clear(pg_sync(pg));
	if (pg->batch_number - pg->batches_forgotten > BATCHES_KEPT) {
		db_exec(db, "batches_forget",
		    ARGS(TEXT(pg->batch_key), INT(pg->batches_forgotten), INT(pg->batch_number)));
		pg->batches_forgotten = pg->batch_number;
	}
	db_send(db, "batch_add", ARGS(TEXT(pg->batch_key), INT(++pg->batch_number)));
	if (db->fault)
		return;
	db_exec(db, "commit", NULL);
	if (db->fault == FAULT_DOWN)
		db->fault = FAULT_IN_DOUBT;
}

static bool
pg_last_commit_happened(struct db *db)
{
	struct pg *pg = (struct pg *)db;

	return db_int(db, "batch_last", ARGS(TEXT(pg->batch_key)), 0) == pg->batch_number;
}

static int
pg_news_fd(struct db *db)
{
	struct pg *pg = (struct pg *)db;

	return pg->conn && pg->db.thread == THREAD_HEARTBEAT ? pq.socket(pg->conn) : -1;
}

/* Collects the news that other hosts have sent with NOTIFY.  Only the heartbeat thread listens. */
static unsigned
pg_read_news(struct db *db)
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
pg_create(const struct store_location *location, enum store_thread thread)
{
	struct pg *pg = g_new(struct pg, 1);

	*pg = (struct pg){ .db.shared = true,
		.location = location,
		.batch_key = g_strconcat(location->node, thread == THREAD_RESULTS ? "+" : "", NULL),
		.deadline = deadlines[thread] };
	return &pg->db;
}

static void
pg_destroy(struct db *db)
{
	struct pg *pg = (struct pg *)db;

	pg_disconnect(pg);
	g_free(pg->settings_sql);
	g_free(pg->batch_key);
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
	.scan = pg_scan,
	.prolong = pg_prolong,
	.many = pg_many,
	.each_of = pg_many_rows,
	.admit = pg_admit,
	.last_commit_happened = pg_last_commit_happened,
	.news_fd = pg_news_fd,
	.read_news = pg_read_news,
};
