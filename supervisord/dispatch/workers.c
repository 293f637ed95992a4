#include <inttypes.h>
#include <string.h>

#include "lib/base/error.h"
#include "proto/wire.h"
#include "supervisord/dispatch/attempts.h"
#include "supervisord/dispatch/dispatch.h"
#include "supervisord/dispatch/lease.h"
#include "supervisord/dispatch/recover.h"
#include "supervisord/dispatch/unserved.h"
#include "supervisord/jobs/local_host.h"

#define SLOTS_MAX 100000
#define NO_LEASE_HEARTBEAT 500
/* A job is not handed to a worker whose deadline would come before its next heartbeat's answer. */
#define DEADLINE_NEAR 200

static GList *workers;
static bool closed;

static const struct field hello_fields[] = {
	{ "version", FIELD_INT, "N", "the worker protocol's version", FIELD_REQUIRED,
	    .max = INT32_MAX },
	{ "slots", FIELD_INT, "N", "how many jobs it runs at once", FIELD_REQUIRED, .min = 1,
	    .max = SLOTS_MAX },
	{ "queues", FIELD_NAME, .flags = FIELD_LIST },
	{ "tasks", FIELD_NAME, .flags = FIELD_LIST },
	{ "kinds", FIELD_NAME, .flags = FIELD_LIST },
	{ "allow_shell_jobs", FIELD_BOOL },
	{ "draining", FIELD_BOOL },
	{ 0 },
};

const GList *
workers_all(void)
{
	return workers;
}

struct worker *
worker_ref(struct worker *w)
{
	return g_rc_box_acquire(w);
}

static void
worker_clear(void *p)
{
	struct worker *w = p;

	json_decref(w->hello);
	json_decref(w->abilities);
}

void
worker_unref(struct worker *w)
{
	g_rc_box_release_full(w, worker_clear);
}

/*
 * A pool's slots are shared with the workers that it is draining, and with the last supervisor's
 * until they say what they run.  So a restart never runs more at once than the pool allows.
 */
static int
room_in_pool(const struct worker *w)
{
	int room = w->pool_slots, unclaimed = (int)attempts_alive();

	for (const GList *l = workers; l; l = l->next) {
		const struct worker *other = l->data;

		unclaimed -= other->busy;
		if (g_strcmp0(pool_name(other->process), pool_name(w->process)) == 0)
			room -= other->busy + other->offered;
	}
	return pool_missing() > 0 ? room - unclaimed : room;
}

int
worker_room(const struct worker *w)
{
	int room = w->slots - w->busy - w->offered;

	if (w->draining || w->leased_until - steady_now() < DEADLINE_NEAR)
		return 0;
	return room > 0 && w->pool_slots > 0 ? MIN(room, room_in_pool(w)) : room;
}

bool
worker_wants_command(const struct worker *w, const char *task)
{
	return list_has(json_object_get(w->hello, "kinds"), "command") &&
	    !list_has(json_object_get(w->hello, "tasks"), task);
}

static json_t *
list_of(const json_t *map, const char *key)
{
	json_t *list = json_object_get(map, key);

	return list ? json_copy(list) : json_array();
}

static json_t *
abilities_of(const json_t *hello, const char *pool, pid_t pid)
{
	json_t *tasks = list_of(hello, "tasks"), *task;
	const char *name;

	if (list_has(json_object_get(hello, "kinds"), "command"))
		json_object_foreach (local_host()->tasks, name, task)
			if (!list_has(json_object_get(hello, "tasks"), name))
				json_array_append_new(tasks, value_str(name));
	return json_pack("{so so sI so so so sb sb}", "pool", value_str(pool), "pid",
	    pid ? json_integer(pid) : json_null(), "slots", (json_int_t)get_int(hello, "slots", 0),
	    "queues", list_of(hello, "queues"), "tasks", tasks, "kinds", list_of(hello, "kinds"),
	    "allow_shell_jobs", get_bool(hello, "allow_shell_jobs"), "draining", false);
}

static bool
pool_is_present(const char *pool)
{
	for (const GList *l = workers; l; l = l->next) {
		const struct worker *w = l->data;

		if (!w->draining && str_is(w->abilities, "pool", pool))
			return true;
	}
	return false;
}

static int
slots_of(const json_t *pools, const char *name)
{
	for (size_t i = 0; i < json_array_size(pools); i++) {
		const json_t *pool = json_array_get(pools, i);

		if (str_is(pool, "pool", name) && !get_bool(pool, "custom"))
			return (int)get_int(pool, "slots", 0);
	}
	return 0;
}

static void
add_planned(json_t *roster, const json_t *pools)
{
	json_t *pool;
	size_t i;

	json_array_foreach (pools, i, pool) {
		/* What a worker of someone's own making can do is not known until it says. */
		if (get_bool(pool, "custom") || pool_is_present(get_str(pool, "pool")))
			continue;

		g_autoptr(json_t) hello = json_copy(pool);

		json_object_set_new(hello, "kinds", json_pack("[sss]", "noop", "http", "command"));

		json_t *stand_in = abilities_of(hello, get_str(pool, "pool"), 0);

		set_bool(stand_in, "planned", true);
		json_array_append_new(roster, stand_in);
	}
}

static void
publish(void)
{
	if (closed)
		return;

	g_autoptr(json_t) pools = pool_planned();
	json_t *roster = json_array();

	for (const GList *l = workers; l; l = l->next) {
		struct worker *w = l->data;
		json_t *entry = json_copy(w->abilities);

		w->pool_slots = slots_of(pools, pool_name(w->process));
		set_bool(entry, "draining", w->draining);
		json_array_append_new(roster, entry);
	}
	add_planned(roster, pools);
	local_host_set_workers(roster);
	lease_renew();
	unserved_wake();
	dispatch_wake();
}

static void
describe(struct worker *w)
{
	json_decref(w->abilities);
	w->abilities = abilities_of(w->hello, pool_name(w->process), pool_pid(w->process));
}

void
workers_refresh(void)
{
	for (const GList *l = workers; l; l = l->next)
		describe(l->data);
	publish();
	workers_ping();
}

void
workers_ping(void)
{
	for (const GList *l = workers; l; l = l->next) {
		struct peer *peer = ((struct worker *)l->data)->peer;

		peer->notify(peer, "worker.ping", NULL);
	}
}

static void
forget(struct worker *w)
{
	workers = g_list_remove(workers, w);
	w->peer->worker = NULL;
	w->peer->on_gone = NULL;
	w->peer = NULL;
	attempts_lose_worker(w);
	worker_unref(w);
	publish();
}

static void
on_peer_gone(struct peer *peer)
{
	struct process *process = peer->worker->process;

	forget(peer->worker);
	pool_detach(process);
}

static json_t *
grant(struct worker *w)
{
	int64_t left = lease_left(), every = local_host()->lease / 6;
	bool was_shut_out = worker_room(w) <= 0;

	if (local_host()->heartbeat_timeout > 0)
		every = MIN(every, local_host()->heartbeat_timeout / 3);
	w->leased_until = MAX(w->leased_until, steady_now() + left);
	if (was_shut_out && worker_room(w) > 0)
		dispatch_wake();
	return json_pack("{sI sI}", "lease_ms", (json_int_t)left, "heartbeat_ms",
	    (json_int_t)(left > 0 ? every : MIN(every, NO_LEASE_HEARTBEAT)));
}

/* The keys that this version knows. */
static json_t *
read_hello(const struct request *req, GError **err)
{
	g_autoptr(json_t) hello = json_object();

	for (const struct field *f = hello_fields; f->key; f++)
		if (json_object_get(req->args, f->key))
			json_object_set(hello, f->key, json_object_get(req->args, f->key));
	if (req->peer->worker)
		fail(err, ERR_WRONG_STATE, "this connection has said hello already; open another");
	else if (get_int(hello, "version", WORKER_VERSION) != WORKER_VERSION)
		fail(err, ERR_INVALID,
		    "the worker speaks version %" PRId64
		    " and this supervisor %d; use ones that match",
		    get_int(hello, "version", 0), WORKER_VERSION);
	else if (fields_check(FIELD_TABLES(hello_fields), hello, err) &&
	    attempts_may_return(json_object_get(req->args, "running"), err))
		return g_steal_pointer(&hello);
	return NULL;
}

void
worker_hello(struct request *req)
{
	g_autoptr(GError) err = NULL;
	g_autoptr(json_t) running = json_incref(json_object_get(req->args, "running"));
	json_t *hello = read_hello(req, &err);

	if (!hello) {
		req->answer(req, NULL, err);
		return;
	}

	struct worker *w = g_rc_box_new0(struct worker);

	*w = (struct worker){ req->peer, pool_attach(req->peer->pid), hello,
		.slots = (int)get_int(hello, "slots", 0), .draining = get_bool(hello, "draining") };
	req->peer->worker = w;
	req->peer->on_gone = on_peer_gone;
	workers = g_list_append(workers, w);
	describe(w);

	json_t *answer = grant(w);

	set_int(answer, "version", WORKER_VERSION);
	set_str(answer, "host", local_host()->host);
	req->answer(req, answer, NULL);
	if (attempts_adopt(w, running))
		recover();
	publish();
}

bool
worker_check(struct request *req)
{
	g_autoptr(GError) err = NULL;

	if (req->peer->worker)
		return true;
	fail(&err, ERR_WRONG_STATE, "this connection is not a worker's; send worker.hello first");
	req->answer(req, NULL, err);
	return false;
}

void
worker_heartbeat(struct request *req)
{
	if (!worker_check(req))
		return;
	pool_note_heartbeat(req->peer->worker->process);
	req->answer(req, grant(req->peer->worker), NULL);
}

void
worker_draining(struct request *req)
{
	if (!worker_check(req))
		return;
	req->peer->worker->draining = true;
	req->answer(req, json_object(), NULL);
	publish();
}

static void
on_drain(struct process *p)
{
	for (const GList *l = workers; l; l = l->next) {
		struct worker *w = l->data;

		if (w->process != p)
			continue;
		w->draining = true;
		w->peer->notify(w->peer, "worker.drain", NULL);
	}
	publish();
}

static void
hang_up_on(struct process *p)
{
	for (const GList *l = workers; l; l = l->next) {
		struct worker *w = l->data;

		if (w->process == p)
			w->peer->hang_up(w->peer);
	}
}

static void
on_gone(struct process *p)
{
	hang_up_on(p);
	for (GList *l = workers, *next; l; l = next) {
		next = l->next;
		if (((struct worker *)l->data)->process == p)
			forget(l->data);
	}
	attempts_lose_process(p);
}

static void
on_changed(void)
{
	publish();
	attempts_review();
}

static int
running_jobs(const struct process *p)
{
	int n = 0;

	for (const GList *l = workers; l; l = l->next)
		if (((struct worker *)l->data)->process == p)
			n += ((struct worker *)l->data)->busy;
	return n;
}

void
workers_start(void)
{
	static const struct pool_hooks hooks = { on_drain, hang_up_on, on_gone, on_changed,
		running_jobs };

	pool_set_hooks(&hooks);
	publish();
}

void
workers_close(void)
{
	closed = true;
	while (workers)
		forget(workers->data);
}
