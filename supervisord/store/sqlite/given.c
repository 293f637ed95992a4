#include "supervisord/store/sqlite/given.h"

#define DECLARATION \
	"CREATE TABLE given (c1, c2, c3, c4, c5, c6, c7, c8, c9, c10, c11, c12, c13, c14, c15, " \
	"c16, c17, c18, c19)"

struct table {
	sqlite3_vtab base;
	const struct given *given;
};

struct cursor {
	sqlite3_vtab_cursor base;
	size_t row;
};

static const struct given *
given_of(const sqlite3_vtab_cursor *cursor)
{
	return ((const struct table *)cursor->pVtab)->given;
}

static int
table_connect(
    sqlite3 *conn, void *given, int argc, const char *const *argv, sqlite3_vtab **out, char **error)
{
	int code = sqlite3_declare_vtab(conn, DECLARATION);

	if (code == SQLITE_OK)
		*out = g_memdup2(&(struct table){ .given = given }, sizeof(struct table));
	return code;
}

static int
table_disconnect(sqlite3_vtab *table)
{
	g_free(table);
	return SQLITE_OK;
}

/* There is no index to choose. */
static int
table_plan(sqlite3_vtab *table, sqlite3_index_info *plan)
{
	return SQLITE_OK;
}

static int
cursor_open(sqlite3_vtab *table, sqlite3_vtab_cursor **out)
{
	*out = g_malloc0(sizeof(struct cursor));
	return SQLITE_OK;
}

static int
cursor_close(sqlite3_vtab_cursor *cursor)
{
	g_free(cursor);
	return SQLITE_OK;
}

static int
cursor_rewind(
    sqlite3_vtab_cursor *cursor, int index, const char *index_name, int argc, sqlite3_value **argv)
{
	((struct cursor *)cursor)->row = 0;
	return SQLITE_OK;
}

static int
cursor_next(sqlite3_vtab_cursor *cursor)
{
	((struct cursor *)cursor)->row++;
	return SQLITE_OK;
}

static int
cursor_is_at_end(sqlite3_vtab_cursor *cursor)
{
	return ((struct cursor *)cursor)->row >= given_of(cursor)->rows;
}

static int
cursor_column(sqlite3_vtab_cursor *cursor, sqlite3_context *result, int column)
{
	const struct given *given = given_of(cursor);

	g_assert((size_t)column < given->columns);

	const struct cell *c =
	    &given->cells[((struct cursor *)cursor)->row * given->columns + column];

	if (c->null || (c->type != CELL_INT && !c->p))
		sqlite3_result_null(result);
	else if (c->type == CELL_INT)
		sqlite3_result_int64(result, c->n);
	else if (c->type == CELL_TEXT)
		sqlite3_result_text(result, c->p, -1, SQLITE_STATIC);
	else
		sqlite3_result_blob64(result, c->p, c->n, SQLITE_STATIC);
	return SQLITE_OK;
}

static int
cursor_rowid(sqlite3_vtab_cursor *cursor, sqlite3_int64 *rowid)
{
	*rowid = (sqlite3_int64)((struct cursor *)cursor)->row;
	return SQLITE_OK;
}

/* With no xCreate, the table exists by its module's name, and is not part of the stored schema. */
int
given_table_create(sqlite3 *conn, struct given *given)
{
	static const sqlite3_module module = {
		.xConnect = table_connect,
		.xDisconnect = table_disconnect,
		.xBestIndex = table_plan,
		.xOpen = cursor_open,
		.xClose = cursor_close,
		.xFilter = cursor_rewind,
		.xNext = cursor_next,
		.xEof = cursor_is_at_end,
		.xColumn = cursor_column,
		.xRowid = cursor_rowid,
	};

	return sqlite3_create_module(conn, "given", &module, given);
}
