#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/os/pidfile.h"
#include "lib/os/proc.h"
#include "proto/client_conn.h"
#include "proto/files/dir.h"
#include "proto/launch.h"

/*
 * A request may rightly take hours, so no timeout applies to it.  Instead, when nothing has arrived
 * for PROBE_AFTER, we send a "status" request as a probe.  The supervisor answers that even while
 * its store is down, so no answer within PROBE_TIMEOUT means that it is stuck.
 */
#define PROBE_AFTER (2 * SECOND)
#define PROBE_TIMEOUT (8 * SECOND)
#define PROBE_ID UINT32_MAX

#define REBIND_TIMEOUT (3 * SECOND)

static bool
fail_unresponsive(const char *dir, GError **err)
{
	g_autofree char *path = g_build_filename(dir, PID_FILE, NULL);
	pid_t pid = pidfile_holder(path);
	struct proc p;
	g_autofree char *advice = pid <= 0 ?
	    g_strdup("see whether it is stopped or starved") :
	    proc_read(pid, &p) && p.stopped ?
	    g_strdup_printf("it is stopped; to let it go on: kill -CONT %d", pid) :
	    g_strdup_printf("to see whether it is starved or waits for a disk: "
			    "ps -Lo pid,stat,pcpu,wchan:30,comm -p %d",
		pid);

	return fail(err, ERR_TIMEOUT, "the supervisor in %s has not answered for %s; %s", dir,
	    duration_text(PROBE_AFTER + PROBE_TIMEOUT).s, advice);
}

static bool
fail_connect(const char *dir, int error, GError **err)
{
	g_autofree char *word = text_shell_word(dir);

	if (error == EAGAIN)
		return fail_unresponsive(dir, err);
	if (error == EACCES || error == EPERM)
		return fail(err, ERR_FORBIDDEN,
		    "no permission to reach the supervisor in %s; run as its user, or join its "
		    "socket-group",
		    dir);
	if (error == ENOENT || error == ECONNREFUSED || error == ENOTDIR || error == ECONNRESET)
		return fail(err, ERR_NOT_RUNNING,
		    "no supervisor is running in %s; start one: droverctl --dir %s start", dir,
		    word);
	return fail(err, ERR_NOT_RUNNING, "cannot reach a supervisor in %s: %s; check --dir", dir,
	    g_strerror(error));
}

/* A supervisor whose socket was deleted makes it again within a second. */
static int
connect_when_bound(int fd, const char *dir)
{
	for (int64_t deadline = steady_now() + REBIND_TIMEOUT; dir_connect(fd, dir) < 0;) {
		int error = errno;
		g_autofree char *pid_file = g_build_filename(dir, PID_FILE, NULL);

		if (error != ENOENT || steady_now() > deadline || pidfile_holder(pid_file) == 0) {
			errno = error;
			return -1;
		}
		g_usleep(20 * G_TIME_SPAN_MILLISECOND);
	}
	return 0;
}

struct client_conn *
client_conn_open(const char *dir, GError **err)
{
	/* connect(2) waits while the listener's backlog is full. */
	struct timeval timeout = to_timeval(PROBE_AFTER + PROBE_TIMEOUT);
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (fd < 0) {
		fail(err, ERR_INTERNAL, "cannot make a socket: %s", g_strerror(errno));
		return NULL;
	}
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
	if (connect_when_bound(fd, dir) < 0) {
		fail_connect(dir, errno, err);
		close(fd);
		return NULL;
	}

	struct client_conn *conn = g_new0(struct client_conn, 1);
	conn->fd = fd;
	conn->dir = g_strdup(dir);
	conn->out = g_string_new(NULL);
	conn->active_at = steady_now();
	return conn;
}

void
client_conn_close(struct client_conn *conn)
{
	if (!conn)
		return;
	close(conn->fd);
	inbox_clear(&conn->in);
	g_string_free(conn->out, TRUE);
	g_free(conn->dir);
	g_free(conn);
}

/* A job of another user must prove which attempt it is.  Returns NULL if there is no need. */
static json_t *
with_secret(const json_t *args)
{
	const char *secret = json_object_get(args, "attempt") ? g_getenv(SECRET_VARIABLE) : NULL;
	json_t *copy = secret ? json_copy((json_t *)args) : NULL;

	if (copy)
		set_str(copy, "secret", secret);
	return copy;
}

bool
request_pack(GString *out, uint32_t id, const char *method, const json_t *args, GError **err)
{
	g_autoptr(json_t) proven = with_secret(args);
	size_t start = out->len;
	struct scan scan = { 0 };

	wire_request(out, id, method, proven ? proven : args);
	if (scan_value(&scan, (const uint8_t *)out->str + start, out->len - start, err) > 0)
		return true;
	g_string_truncate(out, start);
	return false;
}

uint32_t
client_conn_request(struct client_conn *conn, const char *method, const json_t *args, GError **err)
{
	if (!request_pack(conn->out, ++conn->last_id, method, args, err))
		return 0;
	conn->active_at = steady_now();
	return conn->last_id;
}

/*
 * Sends what the socket will take.  Errors are left for read_some() to find, because the supervisor
 * may have sent a reply that explains why it closed the connection.
 */
static void
send_some(struct client_conn *conn)
{
	if (conn->sent == conn->out->len)
		return;

	ssize_t n = send(conn->fd, conn->out->str + conn->sent, conn->out->len - conn->sent,
	    MSG_NOSIGNAL | MSG_DONTWAIT);

	if (n > 0)
		conn->sent += (size_t)n;
	if (conn->sent == conn->out->len) {
		g_string_truncate(conn->out, 0);
		conn->sent = 0;
	}
}

static bool
read_some(struct client_conn *conn, GError **err)
{
	ssize_t n = inbox_read(&conn->in, conn->fd);

	if (n == 0 || (n < 0 && errno != EINTR && errno != EAGAIN))
		return fail(
		    err, ERR_NOT_RUNNING, "the supervisor in %s closed the connection", conn->dir);
	conn->active_at = steady_now();
	conn->probed_at = 0;
	return true;
}

/* Returns when the next probe is due, or when the one that was sent times out. */
static int64_t
probe_deadline(const struct client_conn *conn)
{
	return conn->probed_at ? conn->probed_at + PROBE_TIMEOUT : conn->active_at + PROBE_AFTER;
}

/* Queues a probe, or fails if the previous one is still unanswered. */
static bool
probe_or_fail(struct client_conn *conn, GError **err)
{
	if (conn->probed_at)
		return fail_unresponsive(conn->dir, err);
	wire_request(conn->out, PROBE_ID, "status", NULL);
	conn->probed_at = steady_now();
	return true;
}

/* Waits for the socket once.  Returns 1 to go on, and otherwise as client_conn_receive() does. */
static int
poll_once(struct client_conn *conn, int64_t deadline, GError **err)
{
	if (conn->interrupted && conn->interrupted(conn->arg)) {
		fail(err, ERR_TIMEOUT, "interrupted");
		return -1;
	}
	send_some(conn);

	struct pollfd watch = { conn->fd, conn->out->len ? POLLIN | POLLOUT : POLLIN };
	int64_t left = MIN(deadline, probe_deadline(conn)) - steady_now();
	int ready = poll(&watch, 1, (int)MAX(left, 0));

	if (ready > 0 && (watch.revents & ~POLLOUT))
		return read_some(conn, err) ? 1 : -1;
	if (ready != 0)
		return 1;
	if (steady_now() >= probe_deadline(conn) && !probe_or_fail(conn, err))
		return -1;
	return steady_now() < deadline;
}

int
client_conn_receive(struct client_conn *conn, struct message *msg, int64_t deadline, GError **err)
{
	for (;;) {
		g_autoptr(GError) parse_error = NULL;
		int got = inbox_next(&conn->in, msg, &parse_error);

		if (got < 0) {
			message_clear(msg);
			fail(err, ERR_INTERNAL, "cannot read what the supervisor sent: %s",
			    parse_error->message);
			return -1;
		}
		if (got > 0 && (msg->type != MESSAGE_REPLY || msg->id != PROBE_ID))
			return 1;
		if (got > 0)
			message_clear(msg);
		else if ((got = poll_once(conn, deadline, err)) <= 0)
			return got;
	}
}
