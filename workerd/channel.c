#include "workerd/channel.h"

#include <errno.h>
#include <event2/buffer.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "workerd/worker.h"

#define USUAL_MESSAGE_SIZE 256

struct channel {
	int fd;
	struct inbox in;
	struct evbuffer *out; /* whenever it is not empty, a write is scheduled */
	struct event *readable, *writable;
	void (*on_message)(const struct message *, void *);
	void (*on_close)(void *);
	void *arg;
};

/*
 * Reads once, and delivers the messages that are complete.  Returns 1 if bytes came, 0 if none were
 * waiting, and -1 if the stream has ended or is broken.
 */
static int
read_messages(struct channel *c)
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

	if (read_messages(c) < 0) {
		event_del(c->readable);
		c->on_close(c->arg);
	}
}

static void
on_writable(evutil_socket_t fd, short what, void *arg)
{
	struct channel *c = arg;

	/* A peer that has gone gives EPIPE, since the worker ignores SIGPIPE. */
	if (evbuffer_write(c->out, c->fd) < 0 && errno != EAGAIN && errno != EINTR)
		channel_shutdown(c);
	else if (evbuffer_get_length(c->out) > 0)
		event_add(c->writable, NULL);
}

struct channel *
channel_new(
    int fd, void (*on_message)(const struct message *, void *), void (*on_close)(void *), void *arg)
{
	struct channel *c = g_new(struct channel, 1);

	*c = (struct channel){
		.fd = fd,
		.out = evbuffer_new(),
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
	evbuffer_free(c->out);
	g_free(c);
}

static void
queue_message(struct channel *c, const GString *bytes)
{
	if (evbuffer_get_length(c->out) == 0)
		event_active(c->writable, EV_WRITE, 0);
	/* We can recover from a lost connection, but not from a lost message. */
	if (evbuffer_add(c->out, bytes->str, bytes->len) != 0)
		channel_shutdown(c);
}

void
channel_send_request(struct channel *c, uint32_t id, const char *method, const json_t *body)
{
	g_autoptr(GString) bytes = g_string_sized_new(USUAL_MESSAGE_SIZE);

	wire_request(bytes, id, method, body);
	queue_message(c, bytes);
}

void
channel_send_notification(struct channel *c, const char *method, const json_t *body)
{
	g_autoptr(GString) bytes = g_string_sized_new(USUAL_MESSAGE_SIZE);

	wire_notification(bytes, method, body);
	queue_message(c, bytes);
}

void
channel_read_pending(struct channel *c)
{
	while (read_messages(c) > 0)
		continue;
}

void
channel_shutdown(struct channel *c)
{
	shutdown(c->fd, SHUT_RDWR);
}
