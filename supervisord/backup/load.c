#include "supervisord/backup/load.h"

#include "lib/base/error.h"
#include "supervisord/backup/catalog.h"

struct load {
	struct db *db;
	struct archive *archive;
	const GArray *tables;

	/* For the current table. */
	GPtrArray *columns; /* struct column, in the backup's order */
	const char *insert; /* the statement's name */
};

/* Appends a column's name in the place of each @ of the pattern, for each column that is wanted. */
static void
append_columns(struct load *l, GString *sql, const char *pattern, bool key_only)
{
	const char *comma = "";

	for (guint i = 0; i < l->columns->len; i++) {
		const struct column *c = l->columns->pdata[i];
		g_auto(GStrv) parts = g_strsplit(pattern, "@", 0);
		g_autofree char *item = g_strjoinv(sql_identifier(l->db, c->name), parts);

		if (key_only && !c->in_primary_key)
			continue;
		g_string_append_printf(sql, "%s%s", comma, item);
		comma = ", ";
	}
}

/* The statement is for db_many(), which gives PostgreSQL an array for each column. */
static const char *
define_insert(struct load *l, const struct table *table)
{
	bool arrays = l->db->shared;
	g_autoptr(GString) sql = g_string_new(NULL);

	g_string_printf(sql, "INSERT INTO %s (", sql_identifier(l->db, table->name));
	append_columns(l, sql, "@", false);
	g_string_append(sql, arrays ? ") OVERRIDING SYSTEM VALUE SELECT " : ") VALUES (");
	for (guint i = 0; i < l->columns->len; i++)
		g_string_append_printf(
		    sql, arrays ? "%sunnest($%u)" : "%s$%u", i ? ", " : "", i + 1);
	g_string_append(sql, arrays ? "" : ")");
	if (table->is_merged) {
		g_string_append(sql, " ON CONFLICT (");
		append_columns(l, sql, "@", true);
		g_string_append(sql, ") DO UPDATE SET ");
		append_columns(l, sql, "@ = excluded.@", false);
	}
	return db_define(l->db, sql->str);
}

static void
refuse_unknown(struct load *l, const char *what, const char *name)
{
	if (!l->archive->error)
		fail(&l->archive->error, ERR_INVALID,
		    "the backup has the %s %s, which this store lacks; if a later version of "
		    "Drover "
		    "made it, upgrade this one first",
		    what, name ? name : "?");
}

static void
begin_table(struct load *l)
{
	g_autoptr(json_t) about = archive_read_json(l->archive);
	const struct table *table = catalog_find(l->tables, get_str(about, "name"));
	const json_t *name;
	size_t i;

	g_ptr_array_set_size(l->columns, 0);
	if (!table) {
		refuse_unknown(l, "table", get_str(about, "name"));
		return;
	}
	json_array_foreach (json_object_get(about, "columns"), i, name) {
		const struct column *c = table_find_column(table, json_string_value(name));

		if (c && !g_ptr_array_find(l->columns, c, NULL))
			g_ptr_array_add(l->columns, (void *)c);
		else
			refuse_unknown(l, "column", json_string_value(name));
	}
	l->insert = define_insert(l, table);
}

/* SQLite lets in text that is not UTF-8, which must not make PostgreSQL refuse the whole backup. */
static void
fit_cell(struct load *l, struct cell *cell, const struct column *column)
{
	if (cell->null)
		*cell = (struct cell){ column->type, true };
	else if (cell->type != column->type)
		archive_set_damaged(l->archive);
	else if (cell->type == CELL_TEXT && l->db->shared && !g_utf8_validate(cell->p, -1, NULL))
		cell->p = db_printf(l->db, "%s", (const char *)cell->p);
}

static void
insert_rows(struct load *l)
{
	g_autoptr(GArray) cells = cells_new();
	guint width = l->columns->len;

	for (struct cell cell; width > 0 && archive_read_cell(l->archive, &cell);) {
		fit_cell(l, &cell, l->columns->pdata[cells->len % width]);
		g_array_append_val(cells, cell);
	}
	if (width == 0 || cells->len % width != 0)
		archive_set_damaged(l->archive);
	else if (!l->archive->error)
		db_many(l->db, l->insert, cells, cells->len / width, NULL);
}

static void
empty_table(struct db *db, const struct table *table)
{
	if (!table->is_merged)
		db_exec(db,
		    db_define(db, db_printf(db, "DELETE FROM %s", sql_identifier(db, table->name))),
		    NULL);
}

static void
advance_sequences(struct db *db, const struct table *table)
{
	for (guint i = 0; i < table->columns->len; i++) {
		const struct column *c = &g_array_index(table->columns, struct column, i);
		const char *sql = db_printf(db,
		    "SELECT setval($1::regclass, greatest(max(%s), nextval($1::regclass))) FROM %s",
		    sql_identifier(db, c->name), sql_identifier(db, table->name));

		if (c->sequence)
			db_exec(db, db_define(db, sql), ARGS(TEXT(c->sequence)));
	}
}

void
load_tables(struct db *db, struct archive *archive)
{
	g_autoptr(GPtrArray) columns = g_ptr_array_new();
	struct load l = { db, archive, catalog_read(db), columns };

	for (guint i = 0; i < l.tables->len; i++)
		empty_table(db, &g_array_index(l.tables, struct table, i));
	for (int kind; !db->fault && (kind = archive_read_block(archive)) != BLOCK_END;) {
		if (kind == BLOCK_TABLE)
			begin_table(&l);
		else if (kind == BLOCK_ROWS)
			insert_rows(&l);
		else
			archive_set_damaged(archive);
		if (archive->error)
			return;
	}
	if (!db->fault)
		archive_expect_eof(archive);
	for (guint i = 0; i < l.tables->len && !archive->error; i++)
		advance_sequences(db, &g_array_index(l.tables, struct table, i));
}
