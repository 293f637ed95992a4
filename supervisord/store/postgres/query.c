#include <string.h>

#include "lib/base/text.h"
#include "supervisord/store/postgres/pipeline.h"
#include "supervisord/store/postgres/query.h"

enum {
	OID_BOOL = 16,
	OID_BYTEA = 17,
	OID_INT8 = 20,
	OID_INT2 = 21,
	OID_INT4 = 23,
	OID_TEXT = 25,
	OID_OID = 26,
};

static const struct {
	Oid scalar, array;
} oids[] = {
	[CELL_INT] = { OID_INT8, 1016 },
	[CELL_TEXT] = { OID_TEXT, 1009 },
	[CELL_BLOB] = { OID_BYTEA, 1001 },
};

/* A statement's encoded parameters, which lie one after another in bytes. */
struct params {
	int n;
	Oid types[COLUMNS_MAX];
	size_t starts[COLUMNS_MAX];
	int lengths[COLUMNS_MAX]; /* -1 for null */
	GString *bytes;
};

static void
put32(GString *out, int32_t n)
{
	uint32_t big = GUINT32_TO_BE(n);

	text_append(out, &big, sizeof big);
}

static int
cell_length(const struct cell *c)
{
	if (c->null || (c->type != CELL_INT && !c->p))
		return -1;
	return c->type == CELL_INT ? 8 : c->type == CELL_TEXT ? (int)strlen(c->p) : (int)c->n;
}

static void
put_cell(GString *out, const struct cell *c, int length)
{
	uint64_t big = GUINT64_TO_BE(c->n);

	if (length > 0 && c->type == CELL_INT)
		text_append(out, &big, sizeof big);
	else if (length > 0)
		text_append(out, c->p, length);
}

static void
begin_array(struct params *p, enum cell_type type, size_t n)
{
	/* Dimensions, whether nulls may occur, element type, length and lower bound. */
	const int32_t header[] = { 1, 1, (int32_t)oids[type].scalar, (int32_t)n, 1 };

	p->types[p->n] = oids[type].array;
	p->starts[p->n] = p->bytes->len;
	for (size_t i = 0; i < G_N_ELEMENTS(header); i++)
		put32(p->bytes, header[i]);
}

static void
add_element(struct params *p, const struct cell *c)
{
	int length = cell_length(c);

	put32(p->bytes, length);
	put_cell(p->bytes, c, length);
}

static void
end_array(struct params *p)
{
	p->lengths[p->n] = (int)(p->bytes->len - p->starts[p->n]);
	p->n++;
}

static void
add_param(struct params *p, const struct cell *c)
{
	if (c->type == CELL_IDS) {
		begin_array(p, CELL_INT, c->n);
		for (int64_t i = 0; i < c->n; i++)
			add_element(p, &(struct cell)INT(((const int64_t *)c->p)[i]));
		end_array(p);
		return;
	}
	p->types[p->n] = oids[c->type].scalar;
	p->starts[p->n] = p->bytes->len;
	p->lengths[p->n] = cell_length(c);
	put_cell(p->bytes, c, p->lengths[p->n++]);
}

static struct cell
read_column(const PGresult *result, int row, int i, Oid type)
{
	int length = pq.getlength(result, row, i);

	if (length == 0 && pq.getisnull(result, row, i))
		return (struct cell){ CELL_INT, true };

	const char *p = pq.getvalue(result, row, i);

	if (type != OID_INT8 && type != OID_INT4 && type != OID_INT2 && type != OID_BOOL &&
	    type != OID_OID)
		return (struct cell){ type == OID_BYTEA ? CELL_BLOB : CELL_TEXT, false, length, p };

	uint64_t n = (*p & 0x80) && type != OID_OID ? UINT64_MAX : 0;

	for (int k = 0; k < length; k++)
		n = n << 8 | (uint8_t)p[k];
	return (struct cell)INT((int64_t)n);
}

static void
emit_rows(const struct db *db, const PGresult *result, struct sink *sink)
{
	struct cell row[COLUMNS_MAX] = { 0 };
	Oid types[COLUMNS_MAX];

	sink->columns = MIN(pq.nfields(result), COLUMNS_MAX);
	for (int i = 0; i < sink->columns; i++) {
		types[i] = pq.ftype(result, i);
		if (sink->names)
			sink->names[i] = pq.fname(result, i);
	}
	for (int r = 0; r < pq.ntuples(result) && !db->rows_unwanted; r++) {
		for (int i = 0; i < sink->columns; i++)
			row[i] = read_column(result, r, i, types[i]);
		sink->fn(row, sink->arg);
	}
}

/* Queues the statement, after preparing it if this is its first use.  Frees the parameters. */
static void
queue_statement(struct pg *pg, struct statement *s, struct params *p)
{
	const char *values[COLUMNS_MAX];
	int binary[COLUMNS_MAX];
	size_t size = p->bytes->len + strlen(pg->pooled ? s->sql : s->name);

	for (int i = 0; i < p->n; i++) {
		values[i] = p->lengths[i] < 0 ? NULL : p->bytes->str + p->starts[i];
		binary[i] = 1;
	}
	if (!pg->pooled && !s->prepared && pg_can_queue(pg)) {
		pg_queued(pg, pq.sendPrepare(pg->conn, s->name, s->sql, p->n, p->types), 0);

		PGresult *result = pg_sync(pg);

		s->prepared = result ? pg : NULL;
		pq.clear(result);
	}
	if (pg_can_queue(pg))
		pg_queued(pg,
		    pg->pooled ? pq.sendQueryParams(pg->conn, s->sql, p->n, p->types, values,
				     p->lengths, binary, 1) :
				 pq.sendQueryPrepared(
				     pg->conn, s->name, p->n, values, p->lengths, binary, 1),
		    size);
	g_string_free(p->bytes, true);
}

/* Sends what is queued, and returns the number of rows that the last statement changed. */
static int64_t
wait_for_result(struct pg *pg, struct sink *sink)
{
	PGresult *result = pg_sync(pg);

	/* The rows of an awaited query may have set a fault. */
	if (pg->db.fault)
		pq.clear(g_steal_pointer(&result));

	bool changes = result && !g_str_has_prefix(pq.cmdStatus(result), "SELECT");
	int64_t changed = changes ? g_ascii_strtoll(pq.cmdTuples(result), NULL, 10) : 0;

	if (result && sink)
		emit_rows(&pg->db, result, sink);
	pq.clear(result);
	return changed;
}

static void
queue_args(struct pg *pg, struct statement *s, const struct cell *args)
{
	struct params p = { .bytes = g_string_new(NULL) };

	for (; args->type != CELL_END; args++)
		add_param(&p, args);
	queue_statement(pg, s, &p);
}

int64_t
pg_exec(struct db *db, struct statement *s, const struct cell *args, struct sink *sink)
{
	queue_args((struct pg *)db, s, args);
	return wait_for_result((struct pg *)db, sink);
}

void
pg_send(struct db *db, struct statement *s, const struct cell *args)
{
	queue_args((struct pg *)db, s, args);
	pg_defer((struct pg *)db);
}

static void
emit_awaited_rows(struct pg *pg, const PGresult *result)
{
	emit_rows(&pg->db, result, &pg->awaited_sink);
}

void
pg_send_query(struct db *db, struct statement *s, struct sink sink)
{
	struct pg *pg = (struct pg *)db;

	queue_args(pg, s, &(struct cell){ CELL_END });
	pg->awaited = pg->queued;
	pg->awaited_sink = sink;
	pg->on_awaited = emit_awaited_rows;
	pg_defer(pg);
}

void
pg_scan(struct db *db, struct statement *s, struct sink *sink)
{
	struct pg *pg = (struct pg *)db;

	if (!pg_begin_rows(pg, s->sql))
		return;
	for (PGresult *row; !db->rows_unwanted && (row = pg_next_row(pg)); pq.clear(row))
		emit_rows(db, row, sink);
	/* The server would go on sending the rest. */
	if (db->rows_unwanted)
		pg_connection_lost(pg, "the rows were not all read");
}

/* unnest() pads the shorter arrays with nulls, so those at a column's end need not be sent. */
static size_t
rows_to_send(const struct cell *cells, size_t columns, size_t rows, size_t column)
{
	while (column > 0 && rows > 1 && cell_length(&cells[(rows - 1) * columns + column]) < 0)
		rows--;
	return rows;
}

void
pg_many_rows(struct db *db, struct statement *s, const struct cell *cells, size_t columns,
    size_t rows, struct sink *sink)
{
	struct params p = { .bytes = g_string_sized_new(rows * columns * 16) };

	for (size_t c = 0; c < columns; c++) {
		size_t n = rows_to_send(cells, columns, rows, c);

		begin_array(&p, cells[c].type, n);
		for (size_t r = 0; r < n; r++)
			add_element(&p, &cells[r * columns + c]);
		end_array(&p);
	}
	queue_statement((struct pg *)db, s, &p);
	if (sink)
		wait_for_result((struct pg *)db, sink);
	else
		pg_defer((struct pg *)db);
}

static void
add_to_result(const struct cell *column, void *results)
{
	((int64_t *)results)[column[0].n - 1] += column[1].n;
}

void
pg_many(struct db *db, struct statement *s, const struct cell *cells, size_t columns, size_t rows,
    int64_t *results)
{
	pg_many_rows(
	    db, s, cells, columns, rows, results ? &(struct sink){ add_to_result, results } : NULL);
}
