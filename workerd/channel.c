#include "workerd/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "workerd/worker.h"

#define OUT_KEPT (256 << 10) /* a larger buffer is given back once it is empty */

struct channel {
	int fd;
	struct inbox in;
	GString *out;
	size_t sent;
	bool flush_due;
	struct event *readable, *writable;
	void (*on_message)(const struct message *, void *);
	void (*on_close)(void *);
	void *arg;
};

/* One read: 1 if it brought something, 0 if nothing has arrived, -1 at the end of the stream. */
static int
receive(struct channel *c)
{
	g_autoptr(GError) err = NULL;
	struct message msg;
	ssize_t n = inbox_read(&c->in, c->fd);

	if (n <= 0)
		return n < 0 && (errno == EAGAIN || errno == EINTR) ? 0 : -1;
	while (inbox_next(&c->in, &msg, &err) > 0) {
		c->on_message(&msg, c->arg);
		message_clear(&msg);
	}
	if (err)
		worker_log("dropping a connection: %s", err->message);
	return err ? -1 : 1;
}

static void
on_readable(evutil_socket_t fd, short what, void *arg)
{
	struct channel *c = arg;

	if (receive(c) < 0) {
		event_del(c->readable);
		c->on_close(c->arg);
	}
}

static void
on_writable(evutil_socket_t fd, short what, void *arg)
{
	struct channel *c = arg;
	ssize_t n = send(c->fd, c->out->str + c->sent, c->out->len - c->sent, MSG_NOSIGNAL);

	if (n < 0 && errno != EAGAIN && errno != EINTR) {
		channel_hang_up(c);
		return;
	}
	c->sent += MAX(n, 0);
	if (c->sent >= c->out->len / 2) {
		g_string_erase(c->out, 0, (gssize)c->sent);
		c->sent = 0;
	}
	c->flush_due = c->out->len > 0;
	if (c->flush_due) {
		event_add(c->writable, NULL);
	} else if (c->out->allocated_len > OUT_KEPT) {
		g_string_free(c->out, true);
		c->out = g_string_new(NULL);
	}
}

struct channel *
channel_new(
    int fd, void (*on_message)(const struct message *, void *), void (*on_close)(void *), void *arg)
{
	struct channel *c = g_new(struct channel, 1);

	*c = (struct channel){
		.fd = fd,
		.out = g_string_new(NULL),
		.readable = event_new(worker.base, fd, EV_READ | EV_PERSIST, on_readable, c),
		.writable = event_new(worker.base, fd, EV_WRITE, on_writable, c),
		.on_message = on_message,
		.on_close = on_close,
		.arg = arg,
	};
	fcntl(fd, F_SETFL, O_NONBLOCK);
	event_add(c->readable, NULL);
	return c;
}

void
channel_free(struct channel *c)
{
	event_free(c->readable);
	event_free(c->writable);
	close(c->fd);
	inbox_clear(&c->in);
	g_string_free(c->out, true);
	g_free(c);
}

GString *
channel_out(struct channel *c)
{
	if (!c->flush_due)
		event_active(c->writable, EV_WRITE, 0);
	c->flush_due = true;
	return c->out;
}

void
channel_catch_up(struct channel *c)
{
	while (receive(c) > 0)
		continue;
}

void
channel_hang_up(struct channel *c)
{
	shutdown(c->fd, SHUT_RDWR);
}
