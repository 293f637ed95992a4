#include <stdatomic.h>

#include <inttypes.h>
#include <string.h>

#include "supervisord/store/backend.h"
#include "supervisord/store/db.h"

/* A db has no lock, so only the thread that owns it may use it. */
#define BYTE_LIMIT (4 << 20)

#define ASSERT_OWNER(db) g_assert(current_thread == (db)->owner)

/* Something to free when the transaction ends. */
struct kept {
	void *p;
	GDestroyNotify destroy;
};

struct db *
db_new(
    const struct backend *backend, const struct store_location *location, enum store_thread thread)
{
	struct db *db = backend->create(location, thread);

	db->backend = backend;
	db->thread = thread;
	db->owner = THREAD_LOOP;
	db->writable = thread == THREAD_WRITER || thread == THREAD_RESULTS;
	db->kept = g_array_new(false, false, sizeof(struct kept));
	db->statements = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, statement_free);
	return db;
}

void
db_reset(struct db *db)
{
	ASSERT_OWNER(db);
	for (guint i = 0; i < db->kept->len; i++) {
		struct kept *k = &g_array_index(db->kept, struct kept, i);

		k->destroy(k->p);
	}
	g_array_set_size(db->kept, 0);
	g_clear_pointer(&db->audit, audit_lines_free);
	g_clear_pointer(&db->fault_message, g_free);
	db->tally = NULL;
	db->just_added = NULL;
	db->fault = FAULT_NONE;
	db->fault_was_deferred = db->no_queue_limits = db->timed_out = false;
	db->rows_unwanted = false;
	db->news = 0;
	db->most_urgent = INT64_MAX;
	db->has_followups = false;
}

void
db_free(struct db *db)
{
	db_reset(db);
	db->backend->destroy(db);
	g_array_unref(db->kept);
	g_hash_table_unref(db->statements);
	g_free(db);
}

void
db_fault(struct db *db, enum fault fault, const char *fmt, ...)
{
	va_list ap;

	ASSERT_OWNER(db);
	if (db->fault)
		return;
	va_start(ap, fmt);
	db->fault_message = g_strdup_vprintf(fmt, ap);
	va_end(ap);
	db->fault = fault;
	db->faults++;
}

bool
db_version_ok(struct db *db, int64_t version)
{
	if (version > SCHEMA_VERSION)
		db_fault(db, FAULT_REFUSED,
		    "the store has version %" PRId64
		    " and this Drover knows up to %d, so it was left "
		    "untouched; upgrade Drover",
		    version, SCHEMA_VERSION);
	return !db->fault;
}

void
db_retry_later(struct db *db)
{
	db_fault(db, FAULT_BUSY, "another transaction holds a lock");
}

void
db_abort(struct db *db)
{
	db_fault(db, FAULT_ABORTED, "the request was withdrawn");
}

void
db_abort_after_fault(struct db *db)
{
	db_abort(db);
	db->fault = FAULT_ABORTED;
	db->fault_was_deferred = false;
}

void *
db_keep(struct db *db, void *p, GDestroyNotify destroy)
{
	struct kept k = { p, destroy };

	ASSERT_OWNER(db);
	if (p)
		g_array_append_val(db->kept, k);
	return p;
}

const char *
db_printf(struct db *db, const char *fmt, ...)
{
	va_list ap;

	va_start(ap, fmt);
	g_autofree char *s = g_strdup_vprintf(fmt, ap);
	va_end(ap);
	return db_keep(db, g_utf8_make_valid(s, -1), g_free);
}

struct statement *
db_statement(struct db *db, const char *name)
{
	ASSERT_OWNER(db);

	struct statement *s = g_hash_table_lookup(db->statements, name);

	if (!s) {
		s = statement_new(db->backend->name, name);
		g_hash_table_insert(db->statements, (char *)s->name, s);
	}
	return s;
}

const char *
db_define(struct db *db, const char *sql)
{
	g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA1, sql, -1);
	const char *name = g_intern_string(digest);

	ASSERT_OWNER(db);
	if (!g_hash_table_contains(db->statements, name))
		g_hash_table_insert(db->statements, (char *)name,
		    g_memdup2(
			&(struct statement){ name, g_strdup(sql) }, sizeof(struct statement)));
	return name;
}

static const struct cell no_args = { CELL_END };

static int64_t
execute(struct db *db, const char *name, const struct cell *args, struct sink *sink)
{
	ASSERT_OWNER(db);
	db->rows_unwanted = false;
	atomic_store_explicit(&db->statement, name, memory_order_relaxed);
	return db->fault ?
	    0 :
	    db->backend->exec(db, db_statement(db, name), args ? args : &no_args, sink);
}

int64_t
db_exec(struct db *db, const char *name, const struct cell *args)
{
	return execute(db, name, args, NULL);
}

void
db_send(struct db *db, const char *name, const struct cell *args)
{
	ASSERT_OWNER(db);
	if (db->shared && !db->fault)
		db->backend->send(db, db_statement(db, name), args ? args : &no_args);
	else
		execute(db, name, args, NULL);
}

void
db_each(struct db *db, const char *name, const struct cell *args, row_fn *fn, void *arg)
{
	execute(db, name, args, &(struct sink){ fn, arg });
}

void
db_scan(struct db *db, const char *name, row_fn *fn, void *arg)
{
	db->rows_unwanted = false;
	if (db->shared && !db->fault)
		db->backend->scan(db, db_statement(db, name), &(struct sink){ fn, arg });
	else
		db_each(db, name, NULL, fn, arg);
}

void
db_prolong(struct db *db, const char *name)
{
	if (db->shared)
		db->backend->prolong(db, name);
}

static void
add_id(const struct cell *column, void *ids)
{
	if (!column->null)
		g_array_append_vals(ids, &column->n, 1);
}

GArray *
db_ids(struct db *db, const char *name, const struct cell *args)
{
	GArray *ids = g_array_new(false, false, sizeof(int64_t));

	db_each(db, name, args, add_id, ids);
	return ids;
}

int64_t
db_int(struct db *db, const char *name, const struct cell *args, int64_t fallback)
{
	g_autoptr(GArray) ids = db_ids(db, name, args);

	return ids->len > 0 ? g_array_index(ids, int64_t, 0) : fallback;
}

struct json_rows {
	struct sink sink;
	json_t *rows;
};

static void
add_json_row(const struct cell *column, void *arg)
{
	struct json_rows *c = arg;
	json_t *row = json_object();

	for (int i = 0; i < c->sink.columns; i++, column++) {
		json_t *value = json_null();

		if (!column->null)
			value = column->type == CELL_INT ? json_integer(column->n) :
							   value_bytes(column->p, column->n);
		json_object_set_new_nocheck(row, c->sink.names[i], value);
	}
	json_array_append_new(c->rows, row);
}

json_t *
db_rows(struct db *db, const char *name, const struct cell *args)
{
	const char *names[COLUMNS_MAX];
	struct json_rows c = { { add_json_row, &c, 0, names }, json_array() };

	execute(db, name, args, &c.sink);
	return c.rows;
}

json_t *
db_row(struct db *db, const char *name, const struct cell *args)
{
	g_autoptr(json_t) rows = db_rows(db, name, args);

	return json_incref(json_array_get(rows, 0));
}

void
db_many(struct db *db, const char *name, const GArray *cells, size_t rows, int64_t *results)
{
	ASSERT_OWNER(db);
	if (rows == 0)
		return;
	db->rows_unwanted = false;
	if (results)
		memset(results, 0, rows * sizeof *results);
	if (!db->fault)
		db->backend->many(db, db_statement(db, name), &g_array_index(cells, struct cell, 0),
		    cells->len / rows, rows, results);
}

void
db_each_of(struct db *db, const char *name, const GArray *cells, size_t rows, row_fn *fn, void *arg)
{
	ASSERT_OWNER(db);
	db->rows_unwanted = false;
	if (rows > 0 && !db->fault)
		db->backend->each_of(db, db_statement(db, name),
		    &g_array_index(cells, struct cell, 0), cells->len / rows, rows,
		    &(struct sink){ fn, arg });
}

const char *
db_copy_text(struct db *db, const struct cell *column)
{
	return column->null ? NULL : db_keep(db, g_strdup(column->p), g_free);
}

GArray *
db_array(struct db *db, size_t element_size)
{
	return db_keep(db, g_array_new(false, false, element_size), (GDestroyNotify)g_array_unref);
}

int64_t
db_row_limit(struct db *db, int64_t usual)
{
	db->was_limited |= db->shrink > 0;
	return MAX(usual >> db->shrink, 1);
}

int64_t
db_byte_limit(const struct db *db)
{
	return BYTE_LIMIT >> db->shrink;
}

void
db_skip_remaining_rows(struct db *db)
{
	db->rows_unwanted = true;
}
