/* Round trips to the server, each with a deadline.  One can carry several statements. */
#include <poll.h>
#include <string.h>

#include "lib/base/clock.h"
#include "supervisord/store/postgres/postgres.h"

/*
 * libpq begins to send at 8 KiB.  Nothing may be left half sent: a backend that awaits the rest of
 * a trip does not count as idle, so no timeout would free its locks if this host froze.
 */
#define HELD_MAX 7000
#define FRAMING 250 /* at most, for a statement */

void
pg_disconnect(struct pg *pg)
{
	GHashTableIter i;
	void *value;

	for (g_hash_table_iter_init(&i, pg->db.statements);
	     g_hash_table_iter_next(&i, NULL, &value);)
		((struct statement *)value)->prepared = NULL;
	pg->queued = pg->deferred = pg->queued_bytes = 0;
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

/* The last result of one statement or script, or NULL after a fault. */
static PGresult *
collect(struct pg *pg, int64_t until)
{
	PGresult *last = NULL, *next;
	bool failed = false;

	while (pg->conn && await(pg, until) && (next = pq.getResult(pg->conn))) {
		pq.clear(last);
		last = next;
		failed |= pq.resultStatus(last) == PGRES_PIPELINE_ABORTED;
		if (pq.resultStatus(last) == PGRES_FATAL_ERROR) {
			failed = true;
			on_error(pg, last);
		}
	}
	if (failed || !pg->conn)
		pq.clear(g_steal_pointer(&last));
	return last;
}

static bool
check(struct pg *pg, bool ok)
{
	if (!ok)
		pg_lost(pg, pq.errorMessage(pg->conn));
	return ok;
}

bool
pg_can_queue(struct pg *pg)
{
	return !pg->db.fault && pg->conn && check(pg, pq.enterPipelineMode(pg->conn));
}

void
pg_queued(struct pg *pg, bool ok, size_t size)
{
	pg->queued++;
	pg->queued_bytes += size + FRAMING;
	check(pg, ok);
}

void
pg_queue_text(struct pg *pg, const char *sql)
{
	if (pg_can_queue(pg))
		pg_queued(pg, pq.sendQueryParams(pg->conn, sql, 0, NULL, NULL, NULL, NULL, 1),
		    strlen(sql));
}

PGresult *
pg_sync(struct pg *pg)
{
	int64_t until = steady_now() + pg->deadline;
	PGresult *last = NULL;

	if (pg->queued == 0 || !check(pg, pq.pipelineSync(pg->conn)))
		return NULL;
	for (size_t i = 0; i < pg->queued; i++) {
		bool was_well = !pg->db.fault;

		pq.clear(last);
		last = collect(pg, until);
		pg->db.late |= was_well && pg->db.fault && i < pg->deferred;
	}
	pg->queued = pg->deferred = pg->queued_bytes = 0;
	if (pg->conn && await(pg, until)) {
		pq.clear(pq.getResult(pg->conn)); /* the mark of the end */
		check(pg, pq.exitPipelineMode(pg->conn));
	}
	return last;
}

void
pg_defer(struct pg *pg)
{
	if (pg->db.prompt || pg->queued_bytes > HELD_MAX)
		pq.clear(pg_sync(pg));
	pg->deferred = pg->queued;
}

PGresult *
pg_script(struct pg *pg, const char *sql)
{
	pq.clear(pg_sync(pg));
	if (!pg->conn || !check(pg, pq.sendQuery(pg->conn, sql)))
		return NULL;
	return collect(pg, steady_now() + pg->deadline);
}
