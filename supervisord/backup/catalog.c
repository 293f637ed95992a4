#include "supervisord/backup/catalog.h"

#include <string.h>

#include "lib/base/text.h"

/* clang-format off */
static const char *const left_out[] = {
	/* These describe the store, and the header has what is needed of them. */
	"meta", "schema_state",
	/* These describe the supervisors that use it now. */
	"node", "batch", "history",
	/* A restore makes these from the jobs and their attempts. */
	"tally", "job_tag", "attempt_sum",
	/* Alerts about another store's past would be sent again, or never end. */
	"alert_subscription", "alert_stream", "alert_event", "alert_problem", "outbox",
	NULL,
};
/* clang-format on */

/* Settings that a store with no jobs may have, and that a restore should not lose. */
static const char *const merged[] = { "queue", "schedule", "declaration", "token", NULL };

/* As the statement catalog names them. */
static const char *const type_names[] = { "other", "integer", "text", "blob", NULL };
static const enum cell_type types[] = { CELL_END, CELL_INT, CELL_TEXT, CELL_BLOB };

struct reading {
	struct db *db;
	GArray *tables;
};

/* The rows come sorted by table. */
static void
add_column(const struct cell *row, void *arg)
{
	struct reading *r = arg;
	const char *name = row[0].p;
	struct column column = { db_copy_text(r->db, &row[1]),
		types[MAX(text_index(type_names, row[2].p), 0)], row[3].n != 0,
		db_copy_text(r->db, &row[4]) };

	if (g_strv_contains(left_out, name))
		return;
	if (!catalog_find(r->tables, name)) {
		struct table table = { db_copy_text(r->db, &row[0]), db_array(r->db, sizeof column),
			g_strv_contains(merged, name) };

		g_array_append_val(r->tables, table);
	}
	g_array_append_val(
	    g_array_index(r->tables, struct table, r->tables->len - 1).columns, column);
}

GArray *
catalog_read(struct db *db)
{
	struct reading r = { db, db_array(db, sizeof(struct table)) };

	db_each(db, "catalog", NULL, add_column, &r);
	return r.tables;
}

const struct table *
catalog_find(const GArray *tables, const char *name)
{
	for (guint i = 0; i < tables->len; i++)
		if (g_strcmp0(g_array_index(tables, struct table, i).name, name) == 0)
			return &g_array_index(tables, struct table, i);
	return NULL;
}

const struct column *
table_find_column(const struct table *table, const char *name)
{
	for (guint i = 0; i < table->columns->len; i++)
		if (g_strcmp0(g_array_index(table->columns, struct column, i).name, name) == 0)
			return &g_array_index(table->columns, struct column, i);
	return NULL;
}

const char *
sql_identifier(struct db *db, const char *name)
{
	g_autoptr(GString) escaped = g_string_new(name);

	g_string_replace(escaped, "\"", "\"\"", 0);
	return db_printf(db, "\"%s\"", escaped->str);
}
