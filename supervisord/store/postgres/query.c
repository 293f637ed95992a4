/* Statements over libpq, each with a deadline.  Values go in binary, which no setting can bend. */
#include <poll.h>
#include <string.h>

#include "proto/clock.h"
#include "supervisord/store/postgres/postgres.h"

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
	Oid one, array;
} oids[] = {
	[CELL_INT] = { OID_INT8, 1016 },
	[CELL_TEXT] = { OID_TEXT, 1009 },
	[CELL_BLOB] = { OID_BYTEA, 1001 },
};

struct params {
	int n;
	Oid types[COLUMNS_MAX];
	size_t starts[COLUMNS_MAX];
	int lengths[COLUMNS_MAX]; /* -1 for null */
	GString *bytes;
};

void
pg_disconnect(struct pg *pg)
{
	GHashTableIter i;
	void *value;

	for (g_hash_table_iter_init(&i, pg->db.statements);
	     g_hash_table_iter_next(&i, NULL, &value);)
		((struct statement *)value)->prepared = NULL;
	if (pg->conn)
		pq.finish(g_steal_pointer(&pg->conn));
}

void
pg_lost(struct pg *pg, const char *message)
{
	db_fault(&pg->db, FAULT_DOWN, "%.*s", (int)strcspn(message, "\n"), message);
	pg_disconnect(pg);
}

/* By SQLSTATE or its class.  Any other error is the statement's own. */
static const struct {
	const char *prefix;
	enum fault fault;
} faults[] = {
	{ "55P03", FAULT_BUSY }, /* lock_timeout */
	{ "40", FAULT_BUSY },	 /* a deadlock */
	{ "23505", FAULT_BUSY }, /* a race for a key, whose winner the next try will see */
	{ "25", FAULT_DOWN },	 /* read-only: the primary is elsewhere now */
	{ "08", FAULT_DOWN }, { "53", FAULT_DOWN }, /* out of disk or memory */
	{ "57", FAULT_DOWN }, { "58", FAULT_DOWN },
	{ "26", FAULT_DOWN }, /* a pooler has lost a prepared statement */
};

static void
on_error(struct pg *pg, const PGresult *result)
{
	const char *state = pq.resultErrorField(result, PG_DIAG_SQLSTATE);
	const char *message = pq.resultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
	enum fault fault = state && message ? FAULT_REFUSED : FAULT_DOWN;

	for (size_t i = 0; state && i < G_N_ELEMENTS(faults); i++)
		if (g_str_has_prefix(state, faults[i].prefix))
			fault = faults[i].fault;
	if (fault == FAULT_DOWN)
		pg_lost(pg, message ? message : pq.resultErrorMessage(result));
	else
		db_fault(&pg->db, fault, "%s", message);
}

/* Waits until a result can be had without blocking. */
static bool
await(struct pg *pg, int64_t until)
{
	for (int unsent; (unsent = pq.flush(pg->conn)) != 0 || pq.isBusy(pg->conn);) {
		struct pollfd fds[] = { { pq.socket(pg->conn), POLLIN | (unsent ? POLLOUT : 0) },
			{ pg->place->quit_fd, POLLIN } };
		int ready = unsent < 0 ? 1 : poll(fds, 2, (int)MAX(until - steady_now(), 0));

		if (ready == 0 || (fds[1].revents && poll(fds, 1, 200) == 0)) {
			pg_lost(pg,
			    db_printf(&pg->db, "PostgreSQL did not answer within %s",
				duration_text(pg->deadline).s));
			return false;
		}
		if (unsent < 0 || !pq.consumeInput(pg->conn)) {
			pg_lost(pg, pq.errorMessage(pg->conn));
			return false;
		}
	}
	return true;
}

/* The last result of what was just sent, or NULL after a fault. */
static PGresult *
collect(struct pg *pg, bool sent)
{
	int64_t until = steady_now() + pg->deadline;
	PGresult *last = NULL, *next;
	bool failed = false;

	if (!sent)
		pg_lost(pg, pq.errorMessage(pg->conn));
	while (pg->conn && await(pg, until) && (next = pq.getResult(pg->conn))) {
		pq.clear(last);
		last = next;
		if (pq.resultStatus(last) == PGRES_FATAL_ERROR) {
			failed = true;
			on_error(pg, last);
		}
	}
	if (failed || !pg->conn)
		pq.clear(g_steal_pointer(&last));
	return last;
}

PGresult *
pg_script(struct pg *pg, const char *sql)
{
	return pg->conn ? collect(pg, pq.sendQuery(pg->conn, sql)) : NULL;
}

static void
put32(GString *out, int32_t n)
{
	uint32_t big = GUINT32_TO_BE(n);

	g_string_append_len(out, (const char *)&big, sizeof big);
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

	if (length > 0)
		g_string_append_len(out, c->type == CELL_INT ? (const char *)&big : c->p, length);
}

static void
begin_array(struct params *p, enum cell_type type, size_t n)
{
	const int32_t header[] = { 1, 1, (int32_t)oids[type].one, (int32_t)n, 1 };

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
	p->types[p->n] = oids[c->type].one;
	p->starts[p->n] = p->bytes->len;
	p->lengths[p->n] = cell_length(c);
	put_cell(p->bytes, c, p->lengths[p->n++]);
}

static struct cell
column(const PGresult *result, int row, int i)
{
	const char *p = pq.getvalue(result, row, i);
	int length = pq.getlength(result, row, i);
	Oid type = pq.ftype(result, i);

	if (pq.getisnull(result, row, i))
		return (struct cell){ CELL_INT, true };
	if (type != OID_INT8 && type != OID_INT4 && type != OID_INT2 && type != OID_BOOL &&
	    type != OID_OID)
		return (struct cell){ type == OID_BYTEA ? CELL_BLOB : CELL_TEXT, false, length, p };

	uint64_t n = (*p & 0x80) && type != OID_OID ? UINT64_MAX : 0;

	for (int k = 0; k < length; k++)
		n = n << 8 | (uint8_t)p[k];
	return (struct cell)INT((int64_t)n);
}

static void
emit(const PGresult *result, struct sink *sink)
{
	struct cell row[COLUMNS_MAX];

	sink->columns = MIN(pq.nfields(result), COLUMNS_MAX);
	for (int i = 0; sink->names && i < sink->columns; i++)
		sink->names[i] = pq.fname(result, i);
	for (int r = 0; r < pq.ntuples(result); r++) {
		for (int i = 0; i < sink->columns; i++)
			row[i] = column(result, r, i);
		sink->fn(row, sink->arg);
	}
}

static PGresult *
send_statement(struct pg *pg, struct statement *s, const struct params *p)
{
	const char *values[COLUMNS_MAX];
	int binary[COLUMNS_MAX];

	for (int i = 0; i < p->n; i++) {
		values[i] = p->lengths[i] < 0 ? NULL : p->bytes->str + p->starts[i];
		binary[i] = 1;
	}
	if (pg->pooled)
		return collect(pg,
		    pq.sendQueryParams(
			pg->conn, s->sql, p->n, p->types, values, p->lengths, binary, 1));
	if (!s->prepared)
		pq.clear(collect(pg, pq.sendPrepare(pg->conn, s->name, s->sql, p->n, p->types)));
	if (pg->db.fault)
		return NULL;
	s->prepared = pg;
	return collect(
	    pg, pq.sendQueryPrepared(pg->conn, s->name, p->n, values, p->lengths, binary, 1));
}

/* Frees the parameters. */
static int64_t
run(struct pg *pg, struct statement *s, struct params *p, struct sink *sink)
{
	PGresult *result = send_statement(pg, s, p);
	bool changes = result && !g_str_has_prefix(pq.cmdStatus(result), "SELECT");
	int64_t changed = changes ? g_ascii_strtoll(pq.cmdTuples(result), NULL, 10) : 0;

	if (result && sink)
		emit(result, sink);
	pq.clear(result);
	g_string_free(p->bytes, true);
	return changed;
}

int64_t
pg_exec(struct db *db, struct statement *s, const struct cell *args, struct sink *sink)
{
	struct params p = { .bytes = g_string_new(NULL) };

	for (; args->type != CELL_END; args++)
		add_param(&p, args);
	return run((struct pg *)db, s, &p, sink);
}

void
pg_many_rows(struct db *db, struct statement *s, const struct cell *cells, size_t columns,
    size_t rows, struct sink *sink)
{
	struct params p = { .bytes = g_string_sized_new(rows * columns * 16) };

	for (size_t c = 0; c < columns; c++) {
		begin_array(&p, cells[c].type, rows);
		for (size_t r = 0; r < rows; r++)
			add_element(&p, &cells[r * columns + c]);
		end_array(&p);
	}
	run((struct pg *)db, s, &p, sink);
}

static void
note_result(const struct cell *column, void *results)
{
	((int64_t *)results)[column[0].n - 1] = column[1].n;
}

void
pg_many(struct db *db, struct statement *s, const struct cell *cells, size_t columns, size_t rows,
    int64_t *results)
{
	pg_many_rows(
	    db, s, cells, columns, rows, results ? &(struct sink){ note_result, results } : NULL);
}
