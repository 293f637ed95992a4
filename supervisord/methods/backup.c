/*
 * The methods "backup" and "restore".
 *
 * Design.  Each is one op, and so one transaction, that lasts for many requests.  Its store thread
 * writes the backup into a pipe, or reads it from one.  The loop holds the other end, and moves a
 * piece for each request, so the client sets the pace and memory stays flat.  A backup has a thread
 * of its own.  A restore occupies the writer, which has no jobs to look after just then.
 *
 * Guarantees.
 * - The last request is answered only when the transaction has ended.
 * - If the client leaves or falls silent, or the supervisor is stopping, the loop closes its end.
 *   The op then fails and is rolled back, so no snapshot or lock outlives its client.
 */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/timer.h"
#include "proto/requests.h"
#include "supervisord/backup/dump.h"
#include "supervisord/backup/restore.h"
#include "supervisord/base/state.h"
#include "supervisord/methods/methods.h"
#include "supervisord/store/store.h"

#define SILENCE_MAX MINUTE
#define CHECK_PERIOD 250

struct transfer {
	struct op op;

	/* For the store thread. */
	int thread_fd;
	struct peer who; /* a copy, for the audit log */
	bool resume;
	bool has_run;

	/* For the loop. */
	bool is_restore;
	int fd;		   /* -1 once it is closed */
	struct peer *peer; /* NULL once it has gone */
	struct event *ready, *check;
	struct request *req; /* the one to answer next, or NULL */
	size_t written;	     /* of its data */
	int64_t offset;	     /* bytes moved so far */
	int64_t answered_at;
	bool has_ended; /* the op is back, and is held */
	GError *abandoned;
};

static struct transfer *current;

/* What has gone through the pipe cannot be had again, so batch.c must not try the op twice. */
static void
run_transfer(struct db *db, struct op *op)
{
	struct transfer *t = (struct transfer *)op;
	bool restoring = db->writable;

	/* A fault of the transaction's beginning shows now, while it can still be tried again. */
	db_exec(db, "probe_read", NULL);
	if (db->fault)
		return;
	if (t->has_run)
		fail(
		    &op->error, ERR_STORE_UNAVAILABLE, "the store failed at the commit; try again");
	else if (restoring)
		op->result = restore_store(db, t->thread_fd, t->resume, t->who.user, &op->error);
	else
		op->result = dump_store(db, t->thread_fd, &op->error);
	t->has_run = true;
	if (db->fault && !op->error)
		fail(&op->error, ERR_STORE_UNAVAILABLE,
		    "the store failed (%s); fix that and try again", db->fault_message);
	if (op->error) {
		db_abort_after_fault(db);
		return;
	}
	audit_add(db->audit, AUDIT_SUPERVISOR, restoring ? "restored" : "backed_up", &t->who,
	    A_FIELDS(A_INT("jobs", get_int(op->result, "jobs", 0))));
}

static void
answer(struct transfer *t, json_t *result, const GError *error)
{
	struct request *req = g_steal_pointer(&t->req);

	t->answered_at = steady_now();
	req->answer(req, result, error);
}

static void
close_pipe(struct transfer *t)
{
	g_clear_pointer(&t->ready, event_free);
	if (t->fd >= 0)
		close(t->fd);
	t->fd = -1;
}

/* Gives the op's outcome to the waiting request, if there is one, and frees the transfer. */
static void
finish(struct transfer *t)
{
	const GError *error = t->op.error && t->abandoned ? t->abandoned : t->op.error;

	if (t->req && !error)
		set_bool(t->op.result, "done", true);
	if (t->req)
		answer(t, error ? NULL : json_incref(t->op.result), error);
	if (t->peer)
		t->peer->on_gone = NULL;
	close_pipe(t);
	event_free(t->check);
	g_clear_error(&t->abandoned);
	g_free(t->who.user);
	current = NULL;
}

static void
read_piece(struct transfer *t)
{
	g_autofree char *data = g_malloc(BACKUP_PIECE_MAX);
	ssize_t n = read(t->fd, data, BACKUP_PIECE_MAX);

	if (n > 0) {
		t->offset += n;
		answer(t, json_pack("{so sb}", "data", value_bytes(data, n), "done", false), NULL);
	} else if (n < 0 && errno == EAGAIN) {
		event_add(t->ready, NULL);
	} else {
		close_pipe(t);
	}
}

static void
write_piece(struct transfer *t)
{
	const json_t *data = json_object_get(t->req->args, "data");
	size_t len = json_string_length(data);
	ssize_t n = len ? write(t->fd, json_string_value(data) + t->written, len - t->written) : 0;

	t->written += MAX(n, 0);
	t->offset += MAX(n, 0);
	if (len == 0 || (n < 0 && errno != EAGAIN))
		close_pipe(t);
	else if (t->written < len)
		event_add(t->ready, NULL);
	else
		answer(t, json_pack("{sb}", "done", false), NULL);
}

/* Serves the waiting request as far as is possible.  Returns true if the transfer is finished. */
static bool
advance(struct transfer *t)
{
	if (t->req && t->fd >= 0)
		(t->is_restore ? write_piece : read_piece)(t);
	if (!t->has_ended || t->fd >= 0 || (!t->req && !t->abandoned))
		return false;
	finish(t);
	return true;
}

static void
advance_held(struct transfer *t)
{
	if (advance(t))
		op_finish(&t->op);
}

static void
abandon(struct transfer *t, const char *why)
{
	if (!t->abandoned)
		fail(&t->abandoned, ERR_STORE_UNAVAILABLE, "%s; try again", why);
	if (t->has_ended && !t->op.error && t->fd >= 0)
		t->op.error = g_error_copy(t->abandoned);
	close_pipe(t);
}

static void
transfer_done(struct op *op)
{
	struct transfer *t = (struct transfer *)op;

	t->has_ended = true;
	close(t->thread_fd);
	if (op->error)
		close_pipe(t);
	if (supervisor.phase != PHASE_SERVING)
		abandon(t, "the supervisor is stopping or restarting");
	if (!advance(t))
		op_hold(op);
}

static void
on_ready(evutil_socket_t fd, short what, void *t)
{
	advance_held(t);
}

static void
on_check(evutil_socket_t fd, short what, void *arg)
{
	struct transfer *t = arg;

	if (supervisor.phase != PHASE_SERVING)
		abandon(t, "the supervisor is stopping or restarting");
	else if (!t->req && steady_now() - t->answered_at > SILENCE_MAX)
		abandon(t, "the client was silent for a minute");
	advance_held(t);
}

static void
on_peer_gone(struct peer *peer)
{
	current->peer = NULL;
	abandon(current, "the client has gone");
	advance_held(current);
}

static bool
begin(struct request *req, bool is_restore, GError **err)
{
	static const struct op_type backup_op = { THREAD_BACKUP, run_transfer,
		.done = transfer_done, .long_running = "a backup" };
	static const struct op_type restore_op = { THREAD_WRITER, run_transfer,
		.done = transfer_done, .long_running = "a restore" };
	int fds[2];

	if (!supervisor_is_serving(err))
		return false;
	if (req->peer->on_gone)
		return fail(err, ERR_INVALID, "use a connection of its own for %s", req->method);
	if (pipe2(fds, O_CLOEXEC | O_NONBLOCK) < 0)
		return fail(err, ERR_INTERNAL, "cannot make a pipe: %s", g_strerror(errno));
	/* This is only for speed, so it may fail. */
	fcntl(fds[0], F_SETPIPE_SZ, BACKUP_PIECE_MAX);

	struct transfer *t = op_new(is_restore ? &restore_op : &backup_op, sizeof *t, NULL);

	t->is_restore = is_restore;
	t->fd = fds[is_restore];
	t->thread_fd = fds[!is_restore];
	t->peer = req->peer;
	t->peer->on_gone = on_peer_gone;
	t->who = *req->peer;
	t->who.user = g_strdup(req->peer->user);
	t->resume = get_bool(req->args, "resume");
	t->ready = event_new(supervisor.base, t->fd, is_restore ? EV_WRITE : EV_READ, on_ready, t);
	t->check = event_new(supervisor.base, -1, EV_PERSIST, on_check, t);
	timer_set(t->check, CHECK_PERIOD);
	op_post(&t->op);
	current = t;
	return true;
}

static bool
check_sequence(struct request *req, bool is_restore, GError **err)
{
	int64_t offset = get_int(req->args, "offset", 0);

	if (offset == 0 && !current)
		return begin(req, is_restore, err);
	if (offset == 0)
		return fail(err, ERR_WRONG_STATE, "%s by %s (pid %d) is under way; wait for it",
		    current->op.type->long_running, current->who.user, current->who.pid);
	if (!current || current->peer != req->peer || current->is_restore != is_restore)
		return fail(err, ERR_STORE_UNAVAILABLE,
		    "the %s was given up, because the supervisor restarted or the client was "
		    "silent for a minute; try again",
		    req->method);
	return (!current->req && offset == current->offset) ||
	    fail(err, ERR_INVALID, "offset: send one request at a time, each where the last ended");
}

static void
handle_piece(struct request *req, bool is_restore)
{
	g_autoptr(GError) err = NULL;

	if (!check_sequence(req, is_restore, &err)) {
		req->answer(req, NULL, err);
		return;
	}
	current->req = req;
	current->written = 0;
	advance_held(current);
}

void
method_backup(struct request *req)
{
	handle_piece(req, false);
}

void
method_restore(struct request *req)
{
	handle_piece(req, true);
}
