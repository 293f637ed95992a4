/*
 * Reading a request calls its method at once; the answer may come on any later turn of the loop.
 * Answering only adds to the outbox and queues the connection for an update.  At the end of the
 * loop's turn, update_connection() writes, decides whether to go on reading, and closes.  So one
 * write carries many replies, and no connection is closed under a method that is using it.
 *
 * Guarantees:
 *  - A connection is not freed before its last request is answered, so a method may keep req->peer.
 *  - Memory is bounded.  A client with too much in flight (load.h) or unsent is not read.  When all
 *    together have too much, each is allowed one small request at a time, so none is locked out.
 *  - Workers are always read, or their results could hold up their heartbeats.  One that goes far
 *    past the limits is disconnected instead.
 */
#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "supervisord/base/log.h"
#include "supervisord/base/state.h"
#include "supervisord/base/thread.h"
#include "supervisord/base/token.h"
#include "supervisord/control/connection.h"
#include "supervisord/control/eviction.h"
#include "supervisord/control/handover.h"
#include "supervisord/control/identity.h"
#include "supervisord/remote/auth.h"

#define CLIENT_WEIGHT_MAX (10 * MIB)   /* past this, a client is not read */
#define CLIENT_UNSENT_MAX MIB	       /* or past this */
#define WORKER_WEIGHT_MAX (1024 * MIB) /* past this, a worker is disconnected */
#define WORKER_UNREAD_MAX (16 * MIB)   /* or past this */

static struct event_base *loop;
static struct event *update_event; /* NULL after connections_close() */
static GQueue needs_update;
static GQueue throttled; /* not read until the total load falls */
static bool clients_paused;

static void
enqueue(GQueue *queue, GList *link, struct connection *c)
{
	if (!link->data) {
		link->data = c;
		g_queue_push_tail_link(queue, link);
	}
}

static void
dequeue(GQueue *queue, GList *link)
{
	if (link->data)
		g_queue_unlink(queue, link);
	link->data = NULL;
}

/* Writing and closing wait for the end of the loop's turn: one write serves many replies. */
static void
update_soon(struct connection *c)
{
	if (!needs_update.head && update_event)
		event_active(update_event, EV_TIMEOUT, 0);
	enqueue(&needs_update, &c->needs_update, c);
}

static size_t
unparsed(const struct connection *c)
{
	return c->in.end - c->in.start;
}

static bool
can_send(const struct connection *c)
{
	return !c->caller.peer.gone && !c->write_failed;
}

static void
notify(struct peer *peer, const char *method, const json_t *map)
{
	ASSERT_LOOP_THREAD();

	struct connection *c = (struct connection *)peer;

	if (can_send(c)) {
		outbox_add_notification(&c->out, method, map);
		update_soon(c);
	}
}

static size_t
unsent(struct peer *peer)
{
	return outbox_length(&((struct connection *)peer)->out);
}

static void
hang_up(struct peer *peer)
{
	struct connection *c = (struct connection *)peer;

	c->must_close = true;
	update_soon(c);
}

static void
connection_free(struct connection *c)
{
	dequeue(&needs_update, &c->needs_update);
	g_free(c->caller.peer.user);
	g_free(c->caller.peer.address);
	g_clear_pointer(&c->caller.peer.token, token_unref);
	g_free(c);
}

/* After connections_close() nothing is updated any more, so the last reply frees the connection. */
static void
reply(struct caller *caller, uint32_t id, const json_t *result, const GError *error)
{
	struct connection *c = (struct connection *)caller;

	if (can_send(c))
		outbox_add_reply(&c->out, id, result, error);
	if (update_event)
		update_soon(c);
	else if (c->caller.load.requests == 0)
		connection_free(c);
}

/* Whether to take another request.  One held back by the total load is queued as throttled. */
static bool
may_read(struct connection *c)
{
	if (c->must_close || !c->caller.peer.user)
		return false;
	if (c->caller.peer.worker || c->bad_stream)
		return true;
	if (clients_paused || outbox_length(&c->out) > CLIENT_UNSENT_MAX ||
	    c->caller.load.weight > CLIENT_WEIGHT_MAX)
		return false;
	if (load_total_has_room() ||
	    (c->caller.load.requests == c->caller.load.waits && unparsed(c) <= SMALL_REQUEST))
		return true;
	enqueue(&throttled, &c->throttled, c);
	return false;
}

/* Further input is read and dropped, so that the client can finish sending and see the error. */
static void
reject_stream(struct connection *c, const struct message *msg, const GError *why)
{
	if (msg->type == MESSAGE_REQUEST)
		reply(&c->caller, msg->id, NULL, why);
	c->bad_stream = true;
	c->must_close = c->caller.peer.worker;
	if (c->must_close)
		log_warn("disconnecting worker %d: %s", c->caller.peer.pid, why->message);
}

/* Calls the methods of the complete requests in the inbox, as far as the limits allow. */
static void
serve_requests(struct connection *c)
{
	while (!c->bad_stream && may_read(c)) {
		g_autoptr(GError) err = NULL;
		struct message msg;
		int got = inbox_next(&c->in, &msg, &err);

		if (got == 0)
			break;
		if (got < 0) {
			reject_stream(c, &msg, err);
		} else if (msg.type == MESSAGE_REQUEST) {
			eviction_note_request(c);
			call_start(&c->caller, &msg);
		}
		message_clear(&msg);
	}
	if (c->bad_stream)
		inbox_clear(&c->in);
}

static void
flush(struct connection *c)
{
	if (outbox_length(&c->out) == 0)
		return;

	ssize_t n = outbox_write(&c->out, c->fd);

	if (n > 0)
		eviction_note_activity(c);
	/* Reading goes on after a failure: a worker that has died may have sent a result first. */
	c->write_failed = n < 0;
	if (c->write_failed)
		outbox_clear(&c->out);
	else if (outbox_length(&c->out) > 0)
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
	outbox_clear(&c->out);
	supervisor.clients--;
	eviction_remove(c);
	dequeue(&throttled, &c->throttled);
	c->caller.peer.gone = true;
	auth_forget_peer(&c->caller.peer);
	if (c->caller.peer.on_gone)
		c->caller.peer.on_gone(&c->caller.peer);
	update_soon(c);
}

/* A client that only shut its sending side, as nc does, still wants its answers. */
static bool
should_close(const struct connection *c)
{
	struct pollfd state = { .fd = c->fd };

	if (c->must_close || c->caller.load.weight > WORKER_WEIGHT_MAX ||
	    (c->caller.peer.worker && c->out.unread > WORKER_UNREAD_MAX))
		return true;
	if (!c->at_eof || !c->caller.peer.user)
		return false;
	return c->caller.peer.worker ||
	    (c->caller.load.requests == 0 && outbox_length(&c->out) == 0) ||
	    poll(&state, 1, 0) == 1;
}

/* Closes the clients that have been idle the longest with large buffers, until the rest fit. */
static void
enforce_buffer_limit(void)
{
	for (struct connection *c; (c = eviction_for_memory());) {
		log_warn("disconnecting pid %d, which holds %zu bytes of unfinished requests "
			 "or unread replies: clients' buffers are full",
		    c->caller.peer.pid, c->buffered);
		disconnect(c);
	}
}

static void
update_connection(struct connection *c)
{
	if (c->caller.peer.gone) {
		if (c->caller.load.requests == 0)
			connection_free(c);
		return;
	}
	flush(c);
	if (!c->reading)
		serve_requests(c);
	if (should_close(c)) {
		disconnect(c);
		return;
	}
	if (c->bad_stream && c->caller.load.requests == 0 && outbox_length(&c->out) == 0)
		shutdown(c->fd, SHUT_WR);

	bool reading = !c->at_eof && may_read(c);

	/* Reading resumes only here, after the requests that were already buffered. */
	if (reading && !c->reading)
		event_add(c->readable, NULL);
	else if (!reading && c->reading)
		event_del(c->readable);
	c->reading = reading;
	eviction_note_buffered(c, c->caller.peer.worker ? 0 : unparsed(c) + outbox_length(&c->out));
	enforce_buffer_limit();
}

/* Updates the queued connections, and the throttled ones first if there is room again. */
static void
on_update(evutil_socket_t fd, short what, void *arg)
{
	for (;;) {
		bool room = throttled.head && load_total_has_room();
		struct connection *c = g_queue_peek_head(room ? &throttled : &needs_update);

		if (!c)
			return;
		dequeue(&throttled, &c->throttled);
		dequeue(&needs_update, &c->needs_update);
		update_connection(c);
	}
}

static void
on_readable(evutil_socket_t fd, short what, void *arg)
{
	struct connection *c = arg;
	ssize_t n = inbox_read(&c->in, fd);

	c->at_eof = n == 0 || (n < 0 && errno != EAGAIN && errno != EINTR);
	if (c->sent_request && !c->bad_stream)
		eviction_note_activity(c);
	serve_requests(c);
	if (c->at_eof || !may_read(c)) {
		event_del(c->readable);
		c->reading = false;
	}
	update_soon(c);
}

static void
on_writable(evutil_socket_t fd, short what, void *arg)
{
	update_soon(arg);
}

/* A client is not served until its user has a name. */
static void
on_user_known(void)
{
	for (const GList *l = eviction_all(); l; l = l->next) {
		struct connection *c = l->data;

		if (c->caller.peer.user)
			continue;
		c->caller.peer.user =
		    g_strdup(identity_user_name(c->caller.peer.uid, on_user_known));
		update_soon(c);
	}
}

static struct connection *
connection_new(int fd)
{
	struct connection *c = g_new(struct connection, 1);

	*c = (struct connection){
		.caller.peer = { .notify = notify, .hang_up = hang_up, .unsent = unsent },
		.caller.reply = reply,
		.fd = fd,
	};
	identify_peer(fd, &c->caller.peer);
	c->caller.peer.user = g_strdup(identity_user_name(c->caller.peer.uid, on_user_known));
	c->readable = event_new(loop, fd, EV_READ | EV_PERSIST, on_readable, c);
	c->writable = event_new(loop, fd, EV_WRITE, on_writable, c);
	outbox_init(&c->out);
	supervisor.clients++;
	eviction_add(c);
	return c;
}

void
connection_open(int fd)
{
	ASSERT_LOOP_THREAD();
	/* Its request is most often there already. */
	on_readable(fd, EV_READ, connection_new(fd));
}

void
connections_resume(void)
{
	for (const GList *l = handover_clients(); l; l = l->next) {
		const struct handover_client *client = l->data;
		struct connection *c = connection_new(client->fd);

		if (client->unparsed->len > 0)
			inbox_add(&c->in, client->unparsed->str, client->unparsed->len);
		if (client->unsent->len > 0)
			outbox_add(&c->out, client->unsent);
		on_readable(c->fd, EV_READ, c);
	}
	handover_clear();
}

bool
connection_evict(void)
{
	struct connection *c = eviction_for_descriptor();

	if (c)
		disconnect(c);
	return c != NULL;
}

void
connections_init(struct event_base *base)
{
	loop = base;
	update_event = evtimer_new(base, on_update, NULL);
}

void
connections_pause_clients(void)
{
	clients_paused = true;
}

static void
add_to_handover(struct connection *c)
{
	handover_add(c->fd, unparsed(c) ? c->in.data + c->in.start : NULL, unparsed(c),
	    outbox_length(&c->out) ? evbuffer_pullup(c->out.bytes, -1) : NULL,
	    outbox_length(&c->out));
	c->fd = -1;
}

void
connections_close(bool hand_over)
{
	struct connection *c;

	while ((c = eviction_longest_idle())) {
		flush(c);
		/* The next supervisor would take a remote client for the gateway's own user. */
		if (hand_over && !c->caller.peer.worker && !c->caller.peer.address &&
		    !c->bad_stream && !c->must_close && c->caller.load.requests == 0)
			add_to_handover(c);
		disconnect(c);
	}
	on_update(-1, 0, NULL);
	g_clear_pointer(&update_event, event_free);
	identities_free();
}
