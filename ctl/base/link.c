#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "ctl/base/interrupt.h"
#include "ctl/base/link.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/text.h"
#include "proto/files/dir.h"

/* After a silence the supervisor is asked for its status, which it gives whatever the store does.
 */
#define SILENCE (2 * SECOND)
#define PROBE_PATIENCE (8 * SECOND)
#define PROBE_ID UINT32_MAX

static bool
fail_silent(const char *dir, GError **err)
{
	return fail(err, ERR_TIMEOUT,
	    "the supervisor in %s has not answered for %s; see whether the process named in %s is "
	    "stopped or starved",
	    dir, duration_text(SILENCE + PROBE_PATIENCE).s, PID_FILE);
}

static bool
fail_connect(const char *dir, int error, GError **err)
{
	g_autofree char *word = text_shell_word(dir);

	if (error == EAGAIN)
		return fail_silent(dir, err);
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

struct link *
link_open(const char *dir, GError **err)
{
	/* connect(2) waits while the listener's backlog is full. */
	struct timeval patience = to_timeval(SILENCE + PROBE_PATIENCE);
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (fd < 0) {
		fail(err, ERR_INTERNAL, "cannot make a socket: %s", g_strerror(errno));
		return NULL;
	}
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
	if (dir_connect(fd, dir) < 0) {
		fail_connect(dir, errno, err);
		close(fd);
		return NULL;
	}

	struct link *link = g_new0(struct link, 1);
	link->fd = fd;
	link->dir = g_strdup(dir);
	link->out = g_string_new(NULL);
	link->heard = steady_now();
	return link;
}

void
link_close(struct link *link)
{
	if (!link)
		return;
	close(link->fd);
	inbox_clear(&link->in);
	g_string_free(link->out, TRUE);
	g_free(link->dir);
	g_free(link);
}

bool
request_fits(const GString *out, size_t start, GError **err)
{
	struct scan scan = { 0 };

	return scan_value(&scan, (const uint8_t *)out->str + start, out->len - start, err) > 0;
}

uint32_t
link_request(struct link *link, const char *method, const json_t *args, GError **err)
{
	size_t start = link->out->len;

	wire_request(link->out, ++link->last_id, method, args);
	if (!request_fits(link->out, start, err)) {
		g_string_truncate(link->out, start);
		return 0;
	}
	link->heard = steady_now();
	return link->last_id;
}

/* A failure is left for the reader to find: the peer's last words may be waiting. */
static void
send_some(struct link *link)
{
	if (link->sent == link->out->len)
		return;

	ssize_t n = send(link->fd, link->out->str + link->sent, link->out->len - link->sent,
	    MSG_NOSIGNAL | MSG_DONTWAIT);

	if (n > 0)
		link->sent += (size_t)n;
	if (link->sent == link->out->len) {
		g_string_truncate(link->out, 0);
		link->sent = 0;
	}
}

static bool
read_some(struct link *link, GError **err)
{
	ssize_t n = inbox_read(&link->in, link->fd);

	if (n == 0 || (n < 0 && errno != EINTR && errno != EAGAIN))
		return fail(
		    err, ERR_NOT_RUNNING, "the supervisor in %s closed the connection", link->dir);
	link->heard = steady_now();
	link->probed = 0;
	return true;
}

static int64_t
silence_ends(const struct link *link)
{
	return link->probed ? link->probed + PROBE_PATIENCE : link->heard + SILENCE;
}

static bool
break_silence(struct link *link, GError **err)
{
	if (link->probed)
		return fail_silent(link->dir, err);
	wire_request(link->out, PROBE_ID, "status", NULL);
	link->probed = steady_now();
	return true;
}

/* One wait for the socket: 1 to look again, and otherwise as link_receive(). */
static int
exchange(struct link *link, int64_t deadline, GError **err)
{
	if (interrupt_pending()) {
		fail(err, ERR_TIMEOUT, "interrupted");
		return -1;
	}
	send_some(link);

	struct pollfd watch = { link->fd, link->out->len ? POLLIN | POLLOUT : POLLIN };
	int64_t left = MIN(deadline, silence_ends(link)) - steady_now();
	int ready = poll(&watch, 1, (int)MAX(left, 0));

	if (ready > 0 && (watch.revents & ~POLLOUT))
		return read_some(link, err) ? 1 : -1;
	if (ready != 0)
		return 1;
	if (steady_now() >= silence_ends(link) && !break_silence(link, err))
		return -1;
	return steady_now() < deadline;
}

int
link_receive(struct link *link, struct message *msg, int64_t deadline, GError **err)
{
	for (;;) {
		g_autoptr(GError) garbage = NULL;
		int got = inbox_next(&link->in, msg, &garbage);

		if (got < 0) {
			message_clear(msg);
			fail(err, ERR_INTERNAL, "cannot read what the supervisor sent: %s",
			    garbage->message);
			return -1;
		}
		if (got > 0 && (msg->type != MESSAGE_REPLY || msg->id != PROBE_ID))
			return 1;
		if (got > 0)
			message_clear(msg);
		else if ((got = exchange(link, deadline, err)) <= 0)
			return got;
	}
}
