#include "supervisord/control/eviction.h"

#include <sys/ioctl.h>

#include "lib/base/clock.h"

#define BUFFERED_MAX (64 * MIB) /* in all clients' buffers together */

/* When descriptors run short: how long a client may idle before its first request, and after. */
#define FIRST_REQUEST_GRACE 200
#define IDLE_GRACE SECOND

static GQueue by_age; /* the longest idle first */
static size_t total_buffered;
static unsigned without_request; /* how many have yet to send one */

void
eviction_add(struct connection *c)
{
	c->active_at = steady_now();
	c->by_age.data = c;
	g_queue_push_tail_link(&by_age, &c->by_age);
	without_request++;
}

void
eviction_remove(struct connection *c)
{
	g_queue_unlink(&by_age, &c->by_age);
	total_buffered -= c->buffered;
	without_request -= !c->sent_request;
}

const GList *
eviction_all(void)
{
	return by_age.head;
}

void
eviction_note_activity(struct connection *c)
{
	c->active_at = steady_now();
	g_queue_unlink(&by_age, &c->by_age);
	g_queue_push_tail_link(&by_age, &c->by_age);
}

void
eviction_note_request(struct connection *c)
{
	without_request -= !c->sent_request;
	c->sent_request = true;
}

void
eviction_note_buffered(struct connection *c, size_t bytes)
{
	total_buffered = total_buffered - c->buffered + bytes;
	c->buffered = bytes;
}

struct connection *
eviction_longest_idle(void)
{
	return g_queue_peek_head(&by_age);
}

static bool
has_input_to_read(const struct connection *c)
{
	int pending = 0;

	return c->reading && !c->bad_stream && ioctl(c->fd, FIONREAD, &pending) == 0 && pending;
}

/* Clients that never sent a request go first.  Workers and clients being served never go. */
struct connection *
eviction_for_descriptor(void)
{
	int64_t idle_since =
	    steady_now() - (without_request > 0 ? FIRST_REQUEST_GRACE : IDLE_GRACE);

	for (GList *l = by_age.head; l; l = l->next) {
		struct connection *c = l->data;

		if (c->active_at > idle_since)
			break;
		if (c->caller.peer.worker || c->caller.load.requests > c->caller.load.waits ||
		    (without_request > 0 && c->sent_request))
			continue;
		if (!has_input_to_read(c))
			return c;
	}
	return NULL;
}

struct connection *
eviction_for_memory(void)
{
	for (GList *l = by_age.head; l && total_buffered > BUFFERED_MAX; l = l->next) {
		struct connection *c = l->data;

		if (c->buffered > SMALL_REQUEST)
			return c;
	}
	return NULL;
}
