#include "supervisord/jobs/client_waits.h"

#include <pthread.h>

#include "lib/base/clock.h"
#include "supervisord/jobs/filter.h"

/* A client that shows progress asks again and again, and still counts as waiting in between. */
#define LINGER SECOND
#define LINGER_IDS_MAX 1000 /* nothing else bounds the memory of those */

struct entry {
	struct client_wait wait; /* first, so that it can be cast to its entry */
	GList link;
	bool is_repeated;
	int64_t ended_at; /* steady */
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static GQueue in_flight, lingering;

static void
wait_free(void *p)
{
	struct client_wait *wait = p;

	g_clear_pointer(&wait->ids, g_array_unref);
	json_decref(wait->filter);
	g_free(wait);
}

static void
drop_expired(void)
{
	for (struct entry *e; (e = g_queue_peek_head(&lingering));) {
		if (e->ended_at + LINGER > steady_now())
			break;
		g_queue_unlink(&lingering, &e->link);
		wait_free(e);
	}
}

struct client_wait *
client_wait_begin(const struct request *req)
{
	int64_t id = get_int(req->args, "id", 0);
	GArray *ids = NULL;

	/* In "logs.wait", the state is the one last seen, and no filter. */
	if (g_str_equal(req->method, "logs.wait"))
		ids = g_array_append_val(g_array_new(false, false, sizeof id), id);
	else if (!filter_ids(req->args, &ids, NULL))
		return NULL;

	struct entry *e = g_new(struct entry, 1);

	*e = (struct entry){
		.wait = { req->peer->pid, ids, ids ? NULL : json_deep_copy(req->args) },
		.link.data = e,
		.is_repeated = get_bool(req->args, "partial"),
	};
	pthread_mutex_lock(&mutex);
	g_queue_push_tail_link(&in_flight, &e->link);
	pthread_mutex_unlock(&mutex);
	return &e->wait;
}

void
client_wait_end(struct client_wait *wait)
{
	struct entry *e = (struct entry *)wait;

	if (!e)
		return;
	pthread_mutex_lock(&mutex);
	g_queue_unlink(&in_flight, &e->link);
	e->ended_at = steady_now();
	drop_expired();
	if (e->is_repeated && (!wait->ids || wait->ids->len <= LINGER_IDS_MAX))
		g_queue_push_tail_link(&lingering, &e->link);
	else
		wait_free(e);
	pthread_mutex_unlock(&mutex);
}

static void
add_copy(void *from, void *list)
{
	const struct client_wait *wait = from;
	struct client_wait *copy = g_new(struct client_wait, 1);

	*copy = (struct client_wait){ wait->pid, wait->ids ? g_array_copy(wait->ids) : NULL,
		json_deep_copy(wait->filter) };
	g_ptr_array_add(list, copy);
}

GPtrArray *
client_waits_copy(void)
{
	GPtrArray *list = g_ptr_array_new_with_free_func(wait_free);

	pthread_mutex_lock(&mutex);
	drop_expired();
	g_queue_foreach(&in_flight, add_copy, list);
	g_queue_foreach(&lingering, add_copy, list);
	pthread_mutex_unlock(&mutex);
	return list;
}
