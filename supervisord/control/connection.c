#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "supervisord/base/log.h"
#include "supervisord/control/connection.h"
#include "supervisord/control/identity.h"
#include "supervisord/control/methods.h"

#define MIB ((size_t)1 << 20)

/*
 * A request in flight has a weight: a guess at the memory that it and its reply will need.  A
 * client past its share is not read; past the total, each is let one small request at a time.
 * Workers are always read, or their results could hold up their heartbeats.
 */
#define WEIGHT(size) (16 * (size) + 1024)
#define CLIENT_WEIGHT_MAX (16 * MIB)
#define TOTAL_WEIGHT_MAX (64 * MIB)
#define SMALL (16 << 10)
#define UNSENT_MAX MIB
#define WORKER_WEIGHT_MAX (1024 * MIB)
#define WORKER_UNREAD_MAX (16 * MIB)

/* Past this much in all clients' buffers, those that have been stuck the longest are closed. */
#define BUFFERED_MAX (64 * MIB)

/* When descriptors run short: how long a client may idle before its first request, and after. */
#define MUTE_GRACE 200
#define IDLE_GRACE SECOND

struct connection {
	struct peer peer;
	int fd;
	struct event *readable, *writable;
	struct inbox in;
	GString *out; /* NULL if nothing is to be sent */
	size_t sent;
	size_t unread;	 /* replies added since it last took a byte */
	size_t buffered; /* its part of the total */
	size_t weight;
	unsigned in_flight, waits; /* the second are among the first */
	int64_t active_at;
	GList by_age, unsettled, starved; /* data is NULL when not in the queue */
	bool reading, spoke, ended, deaf, refused, doomed;
};

struct call {
	struct request request;
	uint32_t id;
	size_t weight;
	bool waits;
};

static struct event_base *loop;
static struct event *settler;
static GQueue by_age, unsettled, starved;
static size_t total_weight, total_wait_weight, total_buffered;
static unsigned mutes;
static bool held;

static void
join(GQueue *queue, GList *link, struct connection *c)
{
	if (!link->data) {
		link->data = c;
		g_queue_push_tail_link(queue, link);
	}
}

static void
leave(GQueue *queue, GList *link)
{
	if (link->data)
		g_queue_unlink(queue, link);
	link->data = NULL;
}

/* Writing and closing wait for the end of the loop's turn: one write serves many replies. */
static void
unsettle(struct connection *c)
{
	if (!unsettled.head && settler)
		event_active(settler, EV_TIMEOUT, 0);
	join(&unsettled, &c->unsettled, c);
}

static void
touch(struct connection *c)
{
	c->active_at = steady_now();
	leave(&by_age, &c->by_age);
	join(&by_age, &c->by_age, c);
}

static size_t
unsent(const struct connection *c)
{
	return c->out ? c->out->len - c->sent : 0;
}

static size_t
unparsed(const struct connection *c)
{
	return c->in.end - c->in.start;
}

static void
forget_output(struct connection *c)
{
	if (c->out)
		g_string_free(g_steal_pointer(&c->out), true);
	c->sent = c->unread = 0;
}

/* NULL if nothing more can reach it. */
static GString *
output(struct connection *c)
{
	if (c->peer.gone || c->deaf)
		return NULL;
	if (!c->out)
		c->out = g_string_sized_new(500);
	unsettle(c);
	return c->out;
}

static void
reply(struct connection *c, uint32_t id, const json_t *result, const GError *error)
{
	GString *out = output(c);

	if (!out)
		return;

	size_t start = out->len;

	wire_reply(out, id, result, error);
	if (out->len - start > MESSAGE_MAX) {
		g_autoptr(GError) large = NULL;

		fail(&large, ERR_TOO_LARGE, "the answer is over the limit of 4 MiB; ask for less");
		wire_reply(g_string_truncate(out, start), id, NULL, large);
	}
	c->unread += out->len - start;
}

static void
notify(struct peer *peer, const char *method, const json_t *map)
{
	GString *out = output((struct connection *)peer);

	if (out)
		wire_notification(out, method, map);
}

static void
hang_up(struct peer *peer)
{
	struct connection *c = (struct connection *)peer;

	c->doomed = true;
	unsettle(c);
}

static void
connection_free(struct connection *c)
{
	leave(&unsettled, &c->unsettled);
	g_free(c->peer.user);
	g_free(c);
}

static void
answer(struct request *req, json_t *result, const GError *error)
{
	struct call *call = (struct call *)req;
	struct connection *c = (struct connection *)req->peer;

	reply(c, call->id, result, error);
	c->in_flight--;
	c->waits -= call->waits;
	c->weight -= call->weight;
	*(call->waits ? &total_wait_weight : &total_weight) -= call->weight;
	json_decref(result);
	json_decref(req->args);
	g_free(call);
	if (settler)
		unsettle(c);
	else if (c->in_flight == 0)
		connection_free(c);
}

static void
dispatch(struct connection *c, struct message *msg)
{
	g_autoptr(GError) err = g_steal_pointer(&msg->error);
	const struct method *m = err ? NULL : method_admit(msg->method, &c->peer, msg->body, &err);
	bool waits = m && (m->flags & METHOD_WAITS);

	/* Waits may last for days, so they must not use up what other requests need. */
	if (waits && total_wait_weight > TOTAL_WEIGHT_MAX && (c->waits > 0 || msg->size > SMALL))
		fail(&err, ERR_TOO_LARGE, "too many requests are waiting; wait for one at a time");
	if (!m || err) {
		reply(c, msg->id, NULL, err);
		return;
	}

	struct call *call = g_new(struct call, 1);

	*call = (struct call){ { g_steal_pointer(&msg->body), &c->peer, answer }, msg->id,
		WEIGHT(msg->size) + (m->flags & METHOD_BULKY ? 2 * MIB : 0), waits };
	c->in_flight++;
	c->waits += waits;
	c->weight += call->weight;
	*(waits ? &total_wait_weight : &total_weight) += call->weight;
	m->handle(&call->request);
}

static bool
may_go_on(struct connection *c)
{
	if (c->doomed)
		return false;
	if (c->peer.worker || c->refused)
		return true;
	if (held || unsent(c) > UNSENT_MAX || c->weight > CLIENT_WEIGHT_MAX)
		return false;
	if (total_weight <= TOTAL_WEIGHT_MAX || (c->in_flight == c->waits && unparsed(c) <= SMALL))
		return true;
	join(&starved, &c->starved, c);
	return false;
}

/* What it sends from now on is thrown away, so that it can finish sending and read the refusal. */
static void
refuse(struct connection *c, const struct message *msg, const GError *why)
{
	if (msg->type == MESSAGE_REQUEST)
		reply(c, msg->id, NULL, why);
	c->refused = true;
	c->doomed = c->peer.worker;
	if (c->doomed)
		log_warn("disconnecting worker %d: %s", c->peer.pid, why->message);
}

static void
serve(struct connection *c)
{
	while (!c->refused && may_go_on(c)) {
		g_autoptr(GError) err = NULL;
		struct message msg;
		int got = inbox_next(&c->in, &msg, &err);

		if (got == 0)
			break;
		if (got < 0) {
			refuse(c, &msg, err);
		} else if (msg.type == MESSAGE_REQUEST) {
			mutes -= !c->spoke;
			c->spoke = true;
			dispatch(c, &msg);
		}
		message_clear(&msg);
	}
	if (c->refused)
		inbox_clear(&c->in);
}

static void
flush(struct connection *c)
{
	if (!c->out)
		return;

	ssize_t n = send(c->fd, c->out->str + c->sent, unsent(c), MSG_NOSIGNAL);

	if (n > 0) {
		c->sent += n;
		c->unread = 0;
		touch(c);
	}
	/* Reading goes on: a worker that has died may have sent a result first. */
	c->deaf = n < 0 && errno != EAGAIN && errno != EINTR;
	if (c->deaf || unsent(c) == 0) {
		forget_output(c);
		return;
	}
	if (c->sent > unsent(c)) {
		g_string_erase(c->out, 0, (gssize)c->sent);
		c->sent = 0;
	}
	event_add(c->writable, NULL);
}

/* The connection itself lives on until its last request is answered. */
static void
disconnect(struct connection *c)
{
	event_free(c->readable);
	event_free(c->writable);
	if (c->fd >= 0)
		close(c->fd);
	inbox_clear(&c->in);
	forget_output(c);
	leave(&by_age, &c->by_age);
	leave(&starved, &c->starved);
	total_buffered -= c->buffered;
	mutes -= !c->spoke;
	c->peer.gone = true;
	if (c->peer.on_gone)
		c->peer.on_gone(&c->peer);
	unsettle(c);
}

/* A client that only shut its sending side, as nc does, still wants its answers. */
static bool
is_over(const struct connection *c)
{
	struct pollfd state = { .fd = c->fd };

	if (c->doomed || c->weight > WORKER_WEIGHT_MAX ||
	    (c->peer.worker && c->unread > WORKER_UNREAD_MAX))
		return true;
	if (!c->ended)
		return false;
	return c->peer.worker || (c->in_flight == 0 && !c->out) || poll(&state, 1, 0) == 1;
}

static void
shed(void)
{
	for (GList *l = by_age.head, *next; l && total_buffered > BUFFERED_MAX; l = next) {
		struct connection *c = l->data;

		next = l->next;
		if (c->buffered > SMALL) {
			log_warn(
			    "disconnecting pid %d, which holds %zu bytes of unfinished requests "
			    "or unread replies: clients' buffers are full",
			    c->peer.pid, c->buffered);
			disconnect(c);
		}
	}
}

static void
settle(struct connection *c)
{
	if (c->peer.gone) {
		if (c->in_flight == 0)
			connection_free(c);
		return;
	}
	flush(c);
	if (!c->reading)
		serve(c);
	if (is_over(c)) {
		disconnect(c);
		return;
	}
	if (c->refused && c->in_flight == 0 && !c->out)
		shutdown(c->fd, SHUT_WR);

	bool reading = !c->ended && may_go_on(c);

	/* Only with all that it has sent served may it count as being read. */
	if (reading && !c->reading)
		event_add(c->readable, NULL);
	else if (!reading && c->reading)
		event_del(c->readable);
	c->reading = reading;
	total_buffered -= c->buffered;
	c->buffered = c->peer.worker ? 0 : unparsed(c) + unsent(c);
	total_buffered += c->buffered;
	shed();
}

static void
on_settle(evutil_socket_t fd, short what, void *arg)
{
	for (;;) {
		bool room = starved.head && total_weight <= TOTAL_WEIGHT_MAX;
		struct connection *c = g_queue_peek_head(room ? &starved : &unsettled);

		if (!c)
			return;
		leave(&starved, &c->starved);
		leave(&unsettled, &c->unsettled);
		settle(c);
	}
}

static void
on_readable(evutil_socket_t fd, short what, void *arg)
{
	struct connection *c = arg;
	ssize_t n = inbox_read(&c->in, fd);

	c->ended = n == 0 || (n < 0 && errno != EAGAIN && errno != EINTR);
	if (c->spoke && !c->refused)
		touch(c);
	serve(c);
	if (c->ended || !may_go_on(c)) {
		event_del(c->readable);
		c->reading = false;
	}
	unsettle(c);
}

static void
on_writable(evutil_socket_t fd, short what, void *arg)
{
	unsettle(arg);
}

static struct connection *
connection_new(int fd)
{
	struct connection *c = g_new(struct connection, 1);

	*c = (struct connection){ .peer = { .notify = notify, .hang_up = hang_up }, .fd = fd };
	identify(fd, &c->peer);
	c->readable = event_new(loop, fd, EV_READ | EV_PERSIST, on_readable, c);
	c->writable = event_new(loop, fd, EV_WRITE, on_writable, c);
	mutes++;
	touch(c);
	return c;
}

void
connection_open(int fd)
{
	/* Its request is most often there already. */
	on_readable(fd, EV_READ, connection_new(fd));
}

void
connection_resume(const struct spared *client)
{
	struct connection *c = connection_new(client->fd);

	if (client->unparsed->len > 0)
		inbox_add(&c->in, client->unparsed->str, client->unparsed->len);
	if (client->unsent->len > 0)
		g_string_append_len(output(c), client->unsent->str, (gssize)client->unsent->len);
	on_readable(c->fd, EV_READ, c);
}

unsigned
connection_count(void)
{
	return by_age.length;
}

bool
connection_evict(void)
{
	int64_t idle_since = steady_now() - (mutes > 0 ? MUTE_GRACE : IDLE_GRACE);

	for (GList *l = by_age.head; l; l = l->next) {
		struct connection *c = l->data;
		int pending = 0;

		if (c->active_at > idle_since)
			break;
		if (c->peer.worker || c->in_flight > c->waits || (mutes > 0 && c->spoke))
			continue;
		if (!c->reading || c->refused || ioctl(c->fd, FIONREAD, &pending) < 0 || !pending) {
			disconnect(c);
			return true;
		}
	}
	return false;
}

void
connections_init(struct event_base *base)
{
	loop = base;
	settler = evtimer_new(base, on_settle, NULL);
}

void
connections_hold(void)
{
	held = true;
}

static void
spare(struct connection *c, GArray *spared)
{
	spared_add(spared, c->fd, unparsed(c) ? c->in.data + c->in.start : NULL, unparsed(c),
	    c->out ? c->out->str + c->sent : NULL, unsent(c));
	c->fd = -1;
}

void
connections_close(GArray *spared)
{
	struct connection *c;

	while ((c = g_queue_peek_head(&by_age))) {
		flush(c);
		if (spared && !c->peer.worker && !c->refused && !c->doomed && c->in_flight == 0)
			spare(c, spared);
		disconnect(c);
	}
	on_settle(-1, 0, NULL);
	g_clear_pointer(&settler, event_free);
	identities_free();
}
