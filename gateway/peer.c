#include "gateway/peer.h"

#include <event2/buffer.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include "gateway/gateway.h"
#include "lib/base/clock.h"
#include "lib/base/timer.h"

#define PEERS_MAX 400
#define IDLE_TIMEOUT (15 * SECOND)
#define IDLE_BYTES_MAX (32 << 20) /* of all requests that are still arriving */
#define UNACKNOWLEDGED_MAX (30 * SECOND)

static GQueue idle; /* the oldest first */
static size_t open_count, idle_bytes;

static void
close_peer(struct peer *p)
{
	peer_set_busy(p);
	open_count -= !p->closing;
	p->closing = true;
	shutdown(bufferevent_getfd(p->bev), SHUT_RDWR);
}

static void
on_deadline(evutil_socket_t fd, short what, void *peer)
{
	close_peer(peer);
}

static struct peer *
largest_idle_peer(void)
{
	struct peer *largest = idle.head->data;

	for (const GList *l = idle.head; l; l = l->next)
		if (((struct peer *)l->data)->received > largest->received)
			largest = l->data;
	return largest;
}

static void
count_received(struct evbuffer *input, const struct evbuffer_cb_info *info, void *peer)
{
	struct peer *p = peer;

	if (!p->idle_link.data)
		return;
	p->received += info->n_added;
	idle_bytes += info->n_added;
	while (idle_bytes > IDLE_BYTES_MAX)
		close_peer(largest_idle_peer());
}

static void
set_up_socket(struct peer *p, int fd)
{
	static const int options[][3] = {
		{ IPPROTO_TCP, TCP_NODELAY, 1 },
		{ SOL_SOCKET, SO_KEEPALIVE, 1 },
		{ IPPROTO_TCP, TCP_KEEPIDLE, 15 },
		{ IPPROTO_TCP, TCP_KEEPINTVL, 5 },
		{ IPPROTO_TCP, TCP_USER_TIMEOUT, UNACKNOWLEDGED_MAX },
	};
	struct sockaddr_storage address;
	socklen_t length = sizeof address;

	for (size_t i = 0; i < G_N_ELEMENTS(options); i++)
		setsockopt(fd, options[i][0], options[i][1], &options[i][2], sizeof(int));
	if (getpeername(fd, (struct sockaddr *)&address, &length) != 0 ||
	    getnameinfo((struct sockaddr *)&address, length, p->address, sizeof p->address, NULL, 0,
		NI_NUMERICHOST) != 0)
		g_strlcpy(p->address, "unknown", sizeof p->address);
}

struct peer *
peer_new(struct bufferevent *bev)
{
	struct peer *p = g_new0(struct peer, 1);

	p->bev = bev;
	p->deadline = evtimer_new(gateway.base, on_deadline, p);
	p->counter = evbuffer_add_cb(bufferevent_get_input(bev), count_received, p);
	set_up_socket(p, bufferevent_getfd(bev));
	peer_set_idle(p);
	/* If all the others are busy, it is the new one that goes. */
	if (++open_count > PEERS_MAX)
		close_peer(idle.head->data);
	return p;
}

void
peer_free(struct peer *p)
{
	peer_set_busy(p);
	open_count -= !p->closing;
	evbuffer_remove_cb_entry(bufferevent_get_input(p->bev), p->counter);
	event_free(p->deadline);
	g_free(p);
}

void
peer_set_busy(struct peer *p)
{
	if (!p->idle_link.data)
		return;
	g_queue_unlink(&idle, &p->idle_link);
	p->idle_link.data = NULL;
	idle_bytes -= p->received;
	p->received = 0;
	event_del(p->deadline);
}

void
peer_set_idle(struct peer *p)
{
	peer_set_busy(p);
	if (p->closing)
		return;
	p->idle_link.data = p;
	g_queue_push_tail_link(&idle, &p->idle_link);
	timer_set(p->deadline, IDLE_TIMEOUT);
}

bool
peer_has_left(const struct peer *p)
{
	return poll(&(struct pollfd){ bufferevent_getfd(p->bev), POLLRDHUP }, 1, 0) == 1;
}
