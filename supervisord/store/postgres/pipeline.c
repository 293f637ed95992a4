#include <poll.h>
#include <string.h>

#include "lib/base/clock.h"
#include "supervisord/store/postgres/pipeline.h"

/*
 * libpq starts to send by itself at 8 KiB, so less than that may be deferred.  A server that has
 * received part of a pipeline does not count as idle, and if this host then froze, no timeout
 * would free the transaction's locks.
 */
#define DEFERRED_BYTES_MAX 7000
#define STATEMENT_OVERHEAD 250 /* the most bytes that the protocol adds to a statement */

void
pg_disconnect(struct pg *pg)
{
	GHashTableIter i;
	void *value;

	for (g_hash_table_iter_init(&i, pg->db.statements);
	    g_hash_table_iter_next(&i, NULL, &value);)
		((struct statement *)value)->prepared = NULL;
	pg->queued = pg->deferred = pg->queued_bytes = pg->awaited = 0;
	if (pg->conn)
		pq.finish(g_steal_pointer(&pg->conn));
}

void
pg_connection_lost(struct pg *pg, const char *message)
{
	db_fault(&pg->db, FAULT_DOWN, "%.*s", (int)strcspn(message, "\n"), message);
	pg_disconnect(pg);
}

/* The fault for an SQLSTATE, or for a class of them.  Any other error is FAULT_REFUSED. */
static const struct {
	const char *prefix;
	enum fault fault;
} faults[] = {
	{ "55P03", FAULT_BUSY }, /* lock_timeout */
	{ "40", FAULT_BUSY },	 /* a deadlock */
	{ "23505", FAULT_BUSY }, /* a race for a unique key; the next try sees the winner */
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
	pg->db.timed_out |= !pg->db.fault && g_strcmp0(state, "57014") == 0; /* statement_timeout */
	if (fault == FAULT_DOWN)
		pg_connection_lost(pg, message ? message : pq.resultErrorMessage(result));
	else
		db_fault(&pg->db, fault, "%s", message);
}

/* Waits until a result can be read without blocking.  Returns false if the connection is lost. */
static bool
wait_for_server(struct pg *pg, int64_t until)
{
	for (int unsent; (unsent = pq.flush(pg->conn)) != 0 || pq.isBusy(pg->conn);) {
		struct pollfd fds[] = { { pq.socket(pg->conn), POLLIN | (unsent ? POLLOUT : 0) },
			{ pg->location->stop_fd, POLLIN } };
		int ready = unsent < 0 ? 1 : poll(fds, 2, (int)MAX(until - steady_now(), 0));

		/* When the store is closing, the server gets only a short while to answer. */
		if (ready == 0 || (fds[1].revents && poll(fds, 1, 200) == 0)) {
			pg->db.timed_out |= !pg->db.fault;
			pg_connection_lost(pg,
			    db_printf(&pg->db, "PostgreSQL did not answer within %s",
				duration_text(pg->deadline).s));
			return false;
		}
		/* On a narrow link, the deadline is for the next bytes and not for all of them. */
		until = MAX(until, steady_now() + MIN(pg->deadline, 2 * SECOND));
		if (unsent < 0 || !pq.consumeInput(pg->conn)) {
			pg_connection_lost(pg, pq.errorMessage(pg->conn));
			return false;
		}
	}
	return true;
}

/* Reads all results of one statement or script.  Returns the last, or NULL after a fault. */
static PGresult *
read_results(struct pg *pg, int64_t until)
{
	PGresult *last = NULL, *next;
	bool failed = false;

	while (pg->conn && wait_for_server(pg, until) && (next = pq.getResult(pg->conn))) {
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

/* Takes the result of a libpq call, and treats a failure as the loss of the connection. */
static bool
check_call(struct pg *pg, bool ok)
{
	if (!ok)
		pg_connection_lost(pg, pq.errorMessage(pg->conn));
	return ok;
}

bool
pg_can_queue(struct pg *pg)
{
	return !pg->db.fault && pg->conn && check_call(pg, pq.enterPipelineMode(pg->conn));
}

void
pg_queued(struct pg *pg, bool ok, size_t size)
{
	pg->queued++;
	pg->queued_bytes += size + STATEMENT_OVERHEAD;
	check_call(pg, ok);
}

void
pg_queue_text(struct pg *pg, const char *sql)
{
	if (pg_can_queue(pg))
		pg_queued(pg, pq.sendQueryParams(pg->conn, sql, 0, NULL, NULL, NULL, NULL, 1),
		    strlen(sql));
}

/* A wait is a round trip and the server's work, so one that is suddenly long is mostly work. */
static void
note_wait(struct pg *pg, int64_t took)
{
	pg->round_trip = MIN(took, 2 * pg->round_trip + 1);
	pg->db.travel_time += pg->round_trip;
}

PGresult *
pg_sync(struct pg *pg)
{
	int64_t until = steady_now() + pg->deadline, began = g_get_monotonic_time();
	PGresult *last = NULL;

	if (pg->queued == 0 || !check_call(pg, pq.pipelineSync(pg->conn)))
		return NULL;
	for (size_t i = 0; i < pg->queued; i++) {
		bool had_no_fault = !pg->db.fault;

		pq.clear(last);
		last = read_results(pg, until);
		if (last && i + 1 == pg->awaited)
			pg->on_awaited(pg, last);
		pg->db.fault_was_deferred |= had_no_fault && pg->db.fault && i < pg->deferred;
	}
	pg->queued = pg->deferred = pg->queued_bytes = pg->awaited = 0;
	if (pg->conn && wait_for_server(pg, until)) {
		pq.clear(pq.getResult(pg->conn)); /* PGRES_PIPELINE_SYNC */
		check_call(pg, pq.exitPipelineMode(pg->conn));
	}
	note_wait(pg, g_get_monotonic_time() - began);
	return last;
}

void
pg_defer(struct pg *pg)
{
	if (pg->db.never_defer || pg->queued_bytes > DEFERRED_BYTES_MAX)
		pq.clear(pg_sync(pg));
	pg->deferred = pg->queued;
}

PGresult *
pg_script(struct pg *pg, const char *sql)
{
	pq.clear(pg_sync(pg));
	if (!pg->conn || !check_call(pg, pq.sendQuery(pg->conn, sql)))
		return NULL;
	return read_results(pg, steady_now() + pg->deadline);
}

bool
pg_begin_rows(struct pg *pg, const char *sql)
{
	pq.clear(pg_sync(pg));
	return pg->conn && !pg->db.fault &&
	    check_call(pg,
		pq.sendQueryParams(pg->conn, sql, 0, NULL, NULL, NULL, NULL, 1) &&
		    pq.setSingleRowMode(pg->conn));
}

PGresult *
pg_next_row(struct pg *pg)
{
	PGresult *result;

	while (pg->conn && wait_for_server(pg, steady_now() + pg->deadline) &&
	    (result = pq.getResult(pg->conn))) {
		if (pq.resultStatus(result) == PGRES_SINGLE_TUPLE)
			return result;
		if (pq.resultStatus(result) == PGRES_FATAL_ERROR)
			on_error(pg, result);
		pq.clear(result);
	}
	return NULL;
}
