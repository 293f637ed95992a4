/*
 * The worker connects, says hello, and then sends heartbeats.  The reply to the hello and to each
 * heartbeat extends its lease.  The lease is counted from when the request was sent, so the worker
 * always sees it end before the supervisor does.
 *
 * If the connection is lost, jobs go on running while the lease lasts, and the worker reconnects.
 * A result is kept until it is acknowledged, and is sent again on each new connection.
 *
 * This file also decides when the worker exits: see should_exit().
 */
#include "workerd/link.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/timer.h"
#include "lib/os/user.h"
#include "proto/files/dir.h"
#include "workerd/channel.h"
#include "workerd/kinds.h"
#include "workerd/lease.h"
#include "workerd/worker.h"

#define EXTRA_SLOTS 1000     /* for --no-slot and --on-failure jobs */
#define RECONNECT_MAX_MS 250 /* the longest pause between tries to connect */
#define HEARTBEAT_MIN_MS 50  /* the shortest gap between heartbeats, however short the lease */

/* Request ids.  Many results can be in flight at once, so theirs count up from ID_FIRST_RESULT. */
enum {
	ID_HELLO,
	ID_HEARTBEAT,
	ID_DRAINING,
	ID_FIRST_RESULT
};

/* The state of the current connection. */
static struct {
	struct channel *channel;    /* NULL while there is none */
	bool accepted;		    /* the supervisor has accepted our hello */
	bool awaiting_lease;	    /* a hello or a heartbeat has not been answered yet */
	bool heartbeat_now;	    /* the next heartbeat should go at once */
	int64_t lease_requested_at; /* when the last hello or heartbeat was sent */
	uint32_t last_result_id;
	GHashTable *unacknowledged; /* attempts, by the id of their job.done request */
} conn;

static struct event *timer; /* for the next heartbeat, or the next try to connect */
static int64_t heartbeat_ms, lease_ms;
static int64_t disconnected_at, reconnect_ms;
static bool logged_failure;	 /* a failure to connect has been logged, so the next need not be */
static bool draining;		 /* we want no more jobs */
static bool drain_confirmed;	 /* the supervisor has agreed to send no more */
static bool refused_permanently; /* trying to connect again would not help */

/*
 * A worker never exits while a job runs.  Without a connection, one that was started by hand waits
 * for a supervisor for ever, unless it is draining.  A supervised one exits, since the next
 * supervisor starts a replacement; but it first waits up to one lease to hand over its results.
 */
static bool
should_exit(void)
{
	bool has_results = attempts_finished() != NULL;

	if (attempts_running() > 0)
		return false;
	if (refused_permanently)
		return true;
	if (conn.channel)
		return (drain_confirmed || (draining && !conn.accepted)) && !has_results;
	return (worker.supervised || draining) &&
	    (!has_results || steady_now() - disconnected_at >= lease_ms);
}

static void
exit_if_done(void)
{
	if (!should_exit())
		return;
	if (attempts_finished())
		worker_log("exiting with %u result(s) that no supervisor took",
		    g_list_length(attempts_finished()));
	worker_exit(refused_permanently ? EXIT_FAILURE : EXIT_SUCCESS);
}

/* Sends a hello or a heartbeat, the two requests whose replies extend the lease. */
static void
request_lease(uint32_t id, const char *method, json_t *body)
{
	g_autoptr(json_t) unkillable = attempts_unkillable();

	if (json_array_size(unkillable) > 0)
		json_object_set(body, "unkillable", unkillable);
	conn.lease_requested_at = steady_now();
	conn.awaiting_lease = true;
	conn.heartbeat_now = false;
	channel_send_request(conn.channel, id, method, body);
}

static void
schedule_heartbeat(void)
{
	int64_t gap = conn.heartbeat_now ? 0 : heartbeat_ms;

	if (conn.awaiting_lease || !conn.accepted)
		return;
	/* While jobs run, leave time for several tries before the lease ends. */
	if (attempts_running() > 0)
		gap = MIN(
		    gap, MAX((lease_deadline() - conn.lease_requested_at) / 4, HEARTBEAT_MIN_MS));
	timer_set(timer, conn.lease_requested_at + gap - steady_now());
}

static void
on_lease_granted(const json_t *reply)
{
	int64_t granted = get_int(reply, "lease_ms", 0);

	conn.awaiting_lease = false;
	heartbeat_ms = MAX(get_int(reply, "heartbeat_ms", heartbeat_ms), 1);
	lease_ms = MAX(lease_ms, granted);
	lease_set_pauses(get_bool(reply, "lease_pauses"));
	attempts_renew_lease(conn.lease_requested_at + granted);
	schedule_heartbeat();
}

static void
send_result(struct attempt *a)
{
	conn.last_result_id = MAX(conn.last_result_id + 1, ID_FIRST_RESULT);
	g_hash_table_insert(conn.unacknowledged, GUINT_TO_POINTER(conn.last_result_id), a);
	channel_send_request(conn.channel, conn.last_result_id, "job.done", a->result);
}

void
link_report_result(struct attempt *a)
{
	if (conn.accepted)
		send_result(a);
	else
		exit_if_done();
}

static void
on_result_acknowledged(const struct message *msg)
{
	struct attempt *a = g_hash_table_lookup(conn.unacknowledged, GUINT_TO_POINTER(msg->id));

	if (!a)
		return;
	if (msg->error)
		worker_log("the result of job %" G_GINT64_FORMAT " was refused: %s", a->job.id,
		    msg->error->message);
	g_hash_table_remove(conn.unacknowledged, GUINT_TO_POINTER(msg->id));
	attempt_free(a);
}

static void
send_hello(void)
{
	g_autoptr(json_t) hello = json_pack("{si si sI sO s[] so sb so sb}", "version",
	    WORKER_VERSION, "revision", WORKER_REVISION, "slots", (json_int_t)worker.slots,
	    "queues", worker.queues, "tasks", "kinds", kinds_to_json(), "allow_shell_jobs",
	    worker.allow_shell_jobs, "running", attempts_to_json(), "draining", draining);

	set_int(hello, "extra_slots", EXTRA_SLOTS);
	request_lease(ID_HELLO, "worker.hello", hello);
}

static void
send_drain_request(void)
{
	if (conn.accepted && draining && !drain_confirmed)
		channel_send_request(conn.channel, ID_DRAINING, "worker.draining", NULL);
}

static void
on_hello_accepted(const json_t *reply)
{
	if (logged_failure)
		worker_log("connected to the supervisor");
	logged_failure = false;
	reconnect_ms = 0;
	conn.accepted = true;
	for (GList *l = attempts_finished(); l; l = l->next)
		send_result(l->data);
	on_lease_granted(reply);
	send_drain_request();
}

static void
on_hello_rejected(const GError *err)
{
	bool temporary = err->code == ERR_WRONG_STATE || err->code == ERR_STORE_UNAVAILABLE ||
	    err->code == ERR_INTERNAL || err->code == ERR_NOT_RUNNING;

	if (!logged_failure || !temporary)
		worker_log("the supervisor refuses this worker: %s", err->message);
	logged_failure = true;
	refused_permanently = !temporary;
	if (refused_permanently || err->code == ERR_WRONG_STATE) {
		/* It has given up on our attempts, and refuses us while we list them. */
		while (attempts_running() == 0 && attempts_finished())
			attempt_free(attempts_finished()->data);
		attempts_stop_all(OUTCOME_INTERRUPTED, true);
	}
	channel_shutdown(conn.channel);
}

static void
on_reply(const struct message *msg)
{
	if (msg->id == ID_HELLO && msg->error)
		on_hello_rejected(msg->error);
	else if (msg->id == ID_HELLO)
		on_hello_accepted(msg->body);
	else if (msg->id == ID_HEARTBEAT)
		on_lease_granted(msg->body);
	else if (msg->id == ID_DRAINING)
		drain_confirmed = true;
	else
		on_result_acknowledged(msg);
	exit_if_done();
}

static void
on_job_run(json_t *body)
{
	struct job_run job = job_run_parse(body);
	guint running_before = attempts_running();

	/* An expired lease makes us refuse this job.  Renew it before the next one comes. */
	conn.heartbeat_now |= lease_expired();
	attempt_start(job, kinds_find(&job));
	if (conn.heartbeat_now || (running_before == 0 && attempts_running() > 0))
		schedule_heartbeat();
}

static void
on_job_stop(json_t *body)
{
	attempt_stop(get_int(body, "id", 0), get_int(body, "attempt", 0), get_bool(body, "now"));
}

void
link_heartbeat_now(void)
{
	conn.heartbeat_now = true;
	schedule_heartbeat();
}

static void
on_ping(json_t *body)
{
	link_heartbeat_now();
}

static void
on_drain(json_t *body)
{
	draining = drain_confirmed = true;
	exit_if_done();
}

static const struct {
	const char *method;
	void (*handle)(json_t *body);
} notifications[] = {
	{ "job.run", on_job_run },
	{ "job.stop", on_job_stop },
	{ "worker.ping", on_ping },
	{ "worker.drain", on_drain },
};

static void
on_message(const struct message *msg, void *arg)
{
	if (msg->type == MESSAGE_REPLY)
		on_reply(msg);
	if (msg->type != MESSAGE_NOTIFICATION || !msg->body)
		return;
	for (size_t i = 0; i < G_N_ELEMENTS(notifications); i++)
		if (strcmp(msg->method, notifications[i].method) == 0)
			notifications[i].handle(msg->body);
}

static void
schedule_reconnect(void)
{
	timer_set(timer, reconnect_ms);
	reconnect_ms = MIN(2 * reconnect_ms + 1, RECONNECT_MAX_MS);
}

static void
on_close(void *arg)
{
	if (conn.accepted)
		disconnected_at = steady_now();
	g_clear_pointer(&conn.channel, channel_free);
	g_hash_table_remove_all(conn.unacknowledged);
	conn.accepted = conn.awaiting_lease = drain_confirmed = false;
	schedule_reconnect();
}

static int
open_socket(void)
{
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0 || dir_connect(fd, worker.dir) == 0)
		return fd;

	int error = errno;

	close(fd);
	errno = error;
	return -1;
}

/* A worker that root starts by hand first becomes the user who owns the directory. */
static void
try_to_connect(void)
{
	g_autoptr(GError) err = NULL;

	if (!refused_permanently && !become_owner_of(worker.dir, &err)) {
		worker_log("%s", err->message);
		refused_permanently = true;
	}

	int fd = refused_permanently ? -1 : open_socket();
	int error = errno;

	if (fd >= 0) {
		conn.channel = channel_new(fd, on_message, on_close, NULL);
		send_hello();
		return;
	}
	schedule_reconnect();
	/* The supervisor is running, but has too many connections waiting to be accepted. */
	if (error == EAGAIN && !refused_permanently)
		return;
	if (!logged_failure && !refused_permanently && !should_exit()) {
		worker_log("waiting for a supervisor in %s: %s", worker.dir, g_strerror(error));
		logged_failure = true;
	}
	exit_if_done();
}

static void
on_timer(evutil_socket_t fd, short what, void *arg)
{
	g_autoptr(json_t) heartbeat = json_object();

	if (conn.channel)
		request_lease(ID_HEARTBEAT, "worker.heartbeat", heartbeat);
	else
		try_to_connect();
}

void
link_drain(void)
{
	draining = true;
	send_drain_request();
	exit_if_done();
}

void
link_init(void)
{
	conn.unacknowledged = g_hash_table_new(NULL, NULL);
	timer = evtimer_new(worker.base, on_timer, NULL);
	heartbeat_ms = SECOND;
	try_to_connect();
}

void
link_free(void)
{
	g_clear_pointer(&conn.channel, channel_free);
	g_hash_table_unref(conn.unacknowledged);
	event_free(timer);
}
